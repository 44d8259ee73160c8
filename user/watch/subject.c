#include "watch/subject.h"

#include <errno.h>
#include <sys/param.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/log.h"
#include "kernel/proc.h"
#include "scope/cgroup.h"
#include "scope/home.h"
#include "watch/foresight.h"

/* BPF may skip a suspect that comes within 0.1 s of another, so the check allows for that. */
#define HANG_CHECK_NS (HANDLER_HUNG_NS + 150 * NS_PER_MS)
#define RECOVERY_CHECK_NS (250 * NS_PER_MS)

#define LIST_AFTER_FORK_NS (50 * NS_PER_MS) /* by when most forks have gone on to an exec */
#define LIST_AFTER_LOAD_NS NS_PER_MS
#define LIST_FOR_EXPORT_NS (10 * NS_PER_MS)
#define LIST_RETRY_NS NS_PER_S /* a full ring may have lost the end of the list */
#define LIST_PERIOD_NS (20 * NS_PER_S)

#define LAST_MOMENTS_NS (3 * NS_PER_MS) /* from a fatal path to the exit */

void subject_sweep(const struct subject *subject, enum sweep_mode mode)
{
	kernel_sweep(subject->context->kernel, subject->process.pid,
		     (struct sweep_request){ .mode = mode }, NULL, 0);
}

bool subject_is_held(const struct subject *subject)
{
	return subject->awaits_exec && subject->process.event != PROCESS_EXECUTED;
}

/* A runtime can crash within 20 ms of its exec, so what can be done before that is done now. */
static void subject_prepare(struct subject *subject, const char *next_program)
{
	struct files *files = subject->context->files;

	if (next_program) {
		files_foresee_system(files);
		subject->prepared = files_foresee_program(files, next_program);
		attachment_prepare(&subject->attachment, subject->prepared);
	}
	if (subject->process.event != PROCESS_ENROLLED || subject->attachment.probes.tid ||
	    !(subject->process.flags & PROCESS_CHILDREN))
		return;
	for (const struct runtime_ops *const *ops = runtimes; *ops; ops++)
		files_release(files, files_foresee_program(files, (*ops)->launcher));
}

static void subject_open_holdings(struct subject *subject)
{
	holdings_init(subject->context->files, subject->proc_fd,
		      roots_open(subject->context->roots, subject->process.root_key),
		      &subject->holdings);
}

void subject_init(struct subject_context *context, const struct rec_process *process,
		  const char *next_program, struct subject *ret)
{
	int proc_fd = proc_open(process->pid, process->start_ns);

	*ret = (struct subject){
		.context = context,
		.process = *process,
		.proc_fd = proc_fd,
		.attachment = { .kernel = context->kernel,
				.process = &ret->process,
				.proc_fd = proc_fd },
		.list_ns = clock_now_ns() +
			   (process->event == PROCESS_FORKED ? LIST_AFTER_FORK_NS : LIST_RETRY_NS),
		.handler_check_ns = UINT64_MAX,
		.awaits_exec = next_program,
	};
	subject_open_holdings(ret);
	conduct_update_probes(&ret->conduct, ret);
	metering_init(&ret->metering, ret);
	tracing_init(&ret->tracing, ret);
	if (export_is_wanted(&context->export.options))
		ret->export = code_export_new(&context->export, &ret->attachment, &ret->holdings);
	subject_prepare(ret, next_program);
}

static void subject_forget_death(struct subject *subject)
{
	dying_deinit(&subject->dying);
	capture_deinit(&subject->capture);
}

/* Reports the death of the program that ran so far, if it died. */
static void subject_end_program(struct subject *subject)
{
	if (subject->export)
		code_export_end_program(subject->export);
	if (subject->capture.has_death) {
		dying_advance(&subject->dying, subject, true);
		subject->earlier_deaths++;
	}
	subject_forget_death(subject);
}

void subject_deinit(struct subject *subject)
{
	tracing_flush(&subject->tracing, subject);
	subject_end_program(subject);
	tracing_deinit(&subject->tracing, subject);
	snapshots_deinit(&subject->snapshots, subject);
	metering_deinit(&subject->metering, subject);
	code_export_free(subject->export);
	attachment_reset(&subject->attachment);
	holdings_deinit(&subject->holdings);
	files_release(subject->context->files, subject->prepared);
	closep(&subject->proc_fd);
	free(subject->oom ? subject->oom->cgroup : NULL);
	free(subject->oom);
	free(subject->exe);
	free(subject->cgroup);
	json_decref(subject->home);
}

static void subject_on_exec(struct subject *subject, const struct rec_process *process)
{
	tracing_flush(&subject->tracing, subject);
	snapshots_flush(&subject->snapshots, subject);
	subject_end_program(subject);
	tracing_reset(&subject->tracing, subject);
	if (subject->attachment.file)
		attachment_reset(&subject->attachment);
	metering_reset(&subject->metering);
	subject->process = *process;
	holdings_deinit(&subject->holdings);
	subject_open_holdings(subject);
	free(take_ptr(subject->exe));
	subject->conduct.scope_generation = 0;
}

/* Some deaths show only at a probe, and else look like any failure. */
static void subject_warn_if_late(const struct subject *subject)
{
	const struct probes *probes = &subject->attachment.probes;
	int status = subject->exit.wait_status;

	if (subject->capture.has_death || !subject->attachment.runtime ||
	    subject->attachment.forbids_probes || subject->conduct.is_excluded ||
	    !subject->context->publisher.store || !WIFEXITED(status) || !WEXITSTATUS(status))
		return;
	if (!probes->tid || subject->exit.head.time_ns < probes->attached_ns + LAST_MOMENTS_NS)
		log_line("process %u ended with status %d before its runtime could be probed; "
			 "if that was an unhandled exception, there is no report of it",
			 subject->process.pid, WEXITSTATUS(status));
}

static void subject_on_exit(struct subject *subject, const struct rec_exit *exit)
{
	/* Two threads that end at once may both take themselves for the last. */
	if (subject->has_exited)
		return;
	subject->exit = *exit;
	subject->has_exited = true;
	subject_warn_if_late(subject);
}

static bool subject_is_excluded(struct subject *subject)
{
	return subject->attachment.file && conduct_excludes(&subject->conduct, subject);
}

/* The victim's threads may have been quicker than the kernel's mark. */
static void subject_on_oom(struct subject *subject, const struct rec_oom *record, size_t size)
{
	struct oom_kill kill = { *record, cgroup_from_parts(record + 1, size - sizeof(*record)) };

	if (subject->oom)
		return free(kill.cgroup);
	subject->oom = xmemdup(&kill, sizeof(kill));
	subject->dying.composed = false;
}

const struct mapped_file *subject_hold(struct subject *subject, const struct mapping *mapping)
{
	const struct mapped_file *file = holdings_add(&subject->holdings, mapping);

	if (mapping->flags & MAPPING_MAIN && mapping->path && !subject->exe)
		subject->exe = xstrdup(mapping->path);
	attachment_see(&subject->attachment, file, mapping);
	return file;
}

static void subject_on_mapping(struct subject *subject, const struct rec_mapping *record,
			       size_t size)
{
	cleanup(mapping_list_deinit) mapping_list one = { 0 };

	if (!record->flags) {
		holdings_prune(&subject->holdings);
		subject->is_listed = true;
		subject->list_ns = clock_now_ns() +
				   (subject->awaits_address ? LIST_FOR_EXPORT_NS : LIST_PERIOD_NS);
		subject->awaits_address = false;
		return;
	}
	if (subject_is_held(subject))
		return;
	mapping_list_add(&one, record, size);

	const struct mapped_file *file = subject_hold(subject, one.items);
	if (file && subject->export && !subject_is_excluded(subject) &&
	    code_export_see(subject->export, one.items,
			    subject->is_listed ? record->head.time_ns : 0)) {
		subject->list_ns = MIN(subject->list_ns, clock_now_ns() + LIST_FOR_EXPORT_NS);
		subject->awaits_address = true;
	}
}

/* It takes over the path. By a container's death, the files that name it may be gone. */
static void subject_on_cgroup(struct subject *subject, char *cgroup)
{
	if (!cgroup || !subject->cgroup || strcmp(cgroup, subject->cgroup) != 0 ||
	    !json_object_get(subject->home, "service")) {
		json_decref(subject->home);
		subject->home = home_of_cgroup(cgroup);
	}
	free(subject->cgroup);
	subject->cgroup = cgroup;
}

void subject_add_record(struct subject *subject, const struct rec_head *record, size_t size)
{
	if (record->kind == REC_EVENT || record->kind == REC_NUDGE ||
	    record->snapshot == SNAPSHOT_OF_STACK) {
		tracing_add_record(&subject->tracing, subject, record, size);
	} else if (record->snapshot) {
		snapshots_add_record(&subject->snapshots, subject, record, size);
	} else if (record->kind == REC_PROCESS) {
		subject_on_exec(subject, (const struct rec_process *)record);
	} else if (record->kind == REC_EXIT) {
		subject_on_exit(subject, (const struct rec_exit *)record);
	} else if (record->kind == REC_LEFT) {
		subject->has_left = true;
	} else if (record->kind == REC_CGROUP) {
		subject_on_cgroup(subject, cgroup_from_parts(record + 1, size - sizeof(*record)));
	} else if (record->kind == REC_OOM) {
		subject_on_oom(subject, (const struct rec_oom *)record, size);
	} else if (record->kind == REC_FLOOD) {
		attachment_shed(&subject->attachment,
				((const struct rec_flood *)record)->wanted_by);
	} else if (record->kind == REC_THREAD_EXIT) {
		if (!subject->capture.has_death)
			attachment_thread_ended(&subject->attachment, record->tid);
	} else if (record->kind == REC_WITHDRAWN) {
		dying_withdraw(&subject->dying, subject);
		subject_forget_death(subject);
	} else if (record->kind == REC_MAPPING && record->lane == LANE_LIVE) {
		subject_on_mapping(subject, (const struct rec_mapping *)record, size);
	} else if (record->kind == REC_VITALS) {
		if (!subject->capture.has_death)
			vitals_trail_add(&subject->metering.trail,
					 &((const struct rec_vitals *)record)->vitals);
	} else if (record->kind == REC_PROBE) {
		/* The hit may tell of the end of code that a waiting stack is in. */
		stack_traces_flush(&subject->tracing.stacks, subject);
		attachment_probe_hit(&subject->attachment, (const struct rec_probe *)record,
				     capture_take_copied(&subject->capture, record));
	} else {
		capture_add(&subject->capture, record, size);
	}

	if (record->kind == REC_SUSPECT) {
		subject->last_suspect_ns = record->time_ns;
		subject->handler_check_ns =
			MIN(subject->handler_check_ns, record->time_ns + HANG_CHECK_NS);
	}
}

void subject_count_dropped(struct subject *subject, const struct batch *batch)
{
	uint64_t count = batch->dropped;

	for (int i = 0; i < STREAM_COUNT; i++)
		subject->tracing.deliveries.totals[i].lost += batch->dropped_events[i];
	subject->tracing.actions.skipped += batch->dropped_actions;
	subject->dropped_records += count;
	if (count)
		subject->attachment.code_is_known = false;
	if (count && subject->context->board)
		board_count_loss(subject->context->board, LOSS_MAILBOX, count);
}

/* Has BPF see whether a suspect hangs, or whether one that did has recovered. */
static void subject_check_handler(struct subject *subject)
{
	uint64_t now_ns = clock_now_ns(), latest_ns = subject->last_suspect_ns + HANG_CHECK_NS;

	if (now_ns >= subject->handler_check_ns) {
		subject_sweep(subject, SWEEP_CHECK_HANDLER);
		subject->handler_check_ns = latest_ns > now_ns ? latest_ns : UINT64_MAX;
	}
	if (subject->capture.has_death && subject->capture.death.is_provisional)
		subject->handler_check_ns =
			MIN(subject->handler_check_ns, now_ns + RECOVERY_CHECK_NS);
}

/* Says at the attach, and not only at a death, that reports will lack managed frames. */
static uint64_t subject_attach(struct subject *subject)
{
	struct attachment *attachment = &subject->attachment;
	const struct runtime_build *build = attachment->file ? attachment->file->build : NULL;
	int old_error = attachment->probe_error;
	uint32_t pid = subject->process.pid;
	uint64_t due_ns = attachment_update(attachment);

	if (build && build->refusal && !old_error) {
		attachment->probe_error = -EOPNOTSUPP;
		log_line("process %u runs %s %s, which gets native frames only: %s", pid,
			 build->ops->name,
			 *build->version ? build->version : "of an unknown version",
			 build->refusal);
	} else if (!old_error && attachment->probe_error && attachment->probe_error != -ESRCH) {
		log_errno(attachment->probe_error,
			  "process %u cannot be probed, so a death with no signal will go unseen",
			  pid);
	}
	return due_ns;
}

static uint64_t subject_tend_living(struct subject *subject)
{
	const struct attachment *attachment = &subject->attachment;

	/* Its death is on its way, unless a SIGKILL waits for it to wake. */
	if (subject->process.event == PROCESS_DYING)
		return UINT64_MAX;

	/* Code that is exported needs the files that the first list brings. */
	uint64_t due_ns =
		subject->export && !subject->is_listed ? UINT64_MAX : subject_attach(subject);
	uint64_t metering_ns = metering_tend(&subject->metering, subject);
	uint64_t now_ns = clock_now_ns();

	if (now_ns >= subject->list_ns) {
		subject_sweep(subject, SWEEP_LIST);
		subject->list_ns = now_ns + LIST_RETRY_NS;
	}
	/* A library is announced before it has an address, which only a list tells. */
	if (attachment_awaits_mapping(attachment))
		subject->list_ns = MIN(subject->list_ns, now_ns + LIST_AFTER_LOAD_NS +
								 (now_ns - attachment->met_ns) / 4);
	return MIN(subject->list_ns, MIN(due_ns, metering_ns));
}

static bool subject_tend_process(struct subject *subject, bool stopping, uint64_t *ret_due_ns)
{
	bool has_death = subject->capture.has_death;

	if (subject->has_exited) {
		subject_end_program(subject);
		*ret_due_ns = probes_release_due_ns(&subject->attachment.probes,
						    subject->exit.head.time_ns);
		return !stopping && *ret_due_ns > clock_now_ns();
	}
	if (stopping && (!has_death || subject->dying.composed))
		return false;

	uint64_t due_ns = has_death ? dying_advance(&subject->dying, subject, false)
				    : subject_tend_living(subject);
	uint64_t export_ns =
		subject->export && subject->is_listed
			? code_export_tend(subject->export, subject->attachment.lost_records +
								    subject->dropped_records)
			: UINT64_MAX;

	subject_check_handler(subject);
	*ret_due_ns = MIN(MIN(due_ns, export_ns), subject->handler_check_ns);
	return true;
}

/* A snapshot comes first: its threads are moving on, and it happened before any death. */
bool subject_tend(struct subject *subject, bool stopping, uint64_t *ret_due_ns)
{
	stopping |= subject->has_left || subject_is_excluded(subject);
	conduct_update_probes(&subject->conduct, subject);
	tracing_prepare(&subject->tracing, subject);
	if (subject->capture.has_death || subject->snapshots.capture.has_death)
		tracing_flush(&subject->tracing, subject);

	uint64_t snapshot_ns = snapshots_advance(&subject->snapshots, subject, stopping);
	uint64_t due_ns = UINT64_MAX;
	bool goes_on = subject_tend_process(subject, stopping, &due_ns);
	uint64_t tracing_ns = tracing_tend(&subject->tracing, subject);

	*ret_due_ns = goes_on ? MIN(snapshot_ns, MIN(due_ns, tracing_ns)) : snapshot_ns;
	return goes_on || snapshot_ns != UINT64_MAX;
}
