#include "watch/attachment.h"

#include <errno.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/strbuf.h"
#include "event/points.h"
#include "kernel/proc.h"
#include "memory/live.h"

#define BIND_TRIES 4
#define ERROR_SHED (-EDQUOT)

/* A runtime that is starting up is scanned often. The pause grows with the time since it was met.
 */
#define SCAN_PAUSE_MIN_NS (2 * NS_PER_MS)
#define SCAN_PAUSE_MAX_NS (30 * NS_PER_S)
#define SCAN_PAUSE_SHARE 8
#define SCAN_PAUSE_FACTOR 200 /* times the last scan's length */

static void attachment_publish(struct attachment *attachment)
{
	struct process_control control = { .exec_count = attachment->process->exec_count,
					   .bound_tid = attachment->probes.tid,
					   .code_is_known = attachment->code_is_known,
					   .lost_records = attachment->lost_when_known };

	control.suspects_overflows =
		attachment->runtime && attachment->runtime->ops->unwinds_overflows;
	kernel_set_control(attachment->kernel, attachment->process->head.process_key,
			   attachment->probes.tid && attachment->runtime ? &control : NULL);
}

static void attachment_unbind(struct attachment *attachment)
{
	probes_release(&attachment->probes);
	attachment->code_is_known = false;
	attachment->next_scan_ns = 0;
	attachment_publish(attachment);
}

void attachment_reset(struct attachment *attachment)
{
	attachment_unbind(attachment);
	if (attachment->book_key.process_key)
		kernel_set_process_book(attachment->kernel, &attachment->book_key, NULL);
	attachment->book_key.process_key = 0;
	runtime_free(take_ptr(attachment->runtime));
	attachment->file = NULL;
	attachment->probe_error = 0;
	attachment->shed = 0;
}

void attachment_forbid_probes(struct attachment *attachment, bool forbids)
{
	attachment->forbids_probes = forbids;
	if (forbids && attachment->probes.tid)
		attachment_unbind(attachment);
}

void attachment_shed(struct attachment *attachment, uint64_t wanted_by)
{
	uint64_t rate = kernel_host_config(attachment->kernel)->probe_hits_max / PROBE_WINDOW_S;
	struct strbuf ids = { 0 };

	if (!attachment->probes.tid || attachment->shed & wanted_by)
		return;
	point_foreach(point, (uint32_t)wanted_by)
		strbuf_add(&ids, "%s%s", ids.length ? ", " : "", points[point].id);
	log_line("process %u has passed --probe-rate %ju, so %s%s", attachment->process->pid,
		 (uintmax_t)rate,
		 wanted_by ? "its probes are shed for "
			   : "all its probes are shed, and a death with no signal will go unseen",
		 ids.text);
	attachment->shed |= wanted_by;
	if (wanted_by)
		return;
	attachment_unbind(attachment);
	attachment->probe_error = ERROR_SHED;
}

void attachment_prepare(struct attachment *attachment, const struct mapped_file *file)
{
	if (file && file->build && !file->build->refusal && !attachment->forbids_probes)
		probes_attach(attachment->kernel, file, attachment->process->pid,
			      attachment->process->pid, attachment->needs, &attachment->probes);
}

void attachment_see(struct attachment *attachment, const struct mapped_file *file,
		    const struct mapping *mapping)
{
	if (!file || !file->build || (attachment->file && attachment->file != file))
		return;

	const struct runtime_build *build = file->build;
	if (!attachment->file) {
		attachment->file = file;
		attachment->is_main = mapping->flags & MAPPING_MAIN;
		attachment->met_ns = clock_now_ns();
		attachment->runtime = build->refusal ? NULL : build->ops->create(build);
		if (attachment->probes.file != file)
			probes_release(&attachment->probes);
		attachment_publish(attachment);
	}
	if (attachment->runtime && mapping->flags & MAPPING_EXECUTABLE)
		attachment->runtime->base =
			mapping->start - mapping->offset - build->book.text_shift;
}

void attachment_probe_hit(struct attachment *attachment, const struct rec_probe *hit,
			  struct pieces *copied)
{
	struct runtime *runtime = attachment->runtime;

	if (!runtime)
		return pieces_free(copied);
	runtime->base = hit->base;
	attachment->lost_records = hit->lost_records;
	if (hit->lost_records > attachment->lost_when_known)
		attachment->code_is_known = false;
	runtime->ops->probe_hit(runtime, hit, copied);
}

void attachment_thread_ended(struct attachment *attachment, uint32_t tid)
{
	if (tid == attachment->probes.tid)
		attachment_unbind(attachment);
}

static int attachment_bind(struct attachment *attachment)
{
	for (int try = 0; try < BIND_TRIES; try++) {
		uint32_t tid = proc_find_thread(attachment->proc_fd);
		int err = tid ? probes_attach(attachment->kernel, attachment->file,
					      attachment->process->pid, tid,
					      attachment->needs & ~attachment->shed,
					      &attachment->probes)
			      : -ESRCH;

		if (err && (err != -ESRCH || !tid))
			return err;
		/* BPF tells of the thread's end only from here on. */
		attachment_publish(attachment);
		if (!err && proc_thread_lives(attachment->proc_fd, tid))
			return 0;
		attachment_unbind(attachment);
	}
	return -ESRCH;
}

static void attachment_publish_book(struct attachment *attachment)
{
	const struct rec_process *process = attachment->process;
	struct process_book_key key = { process->head.process_key, process->exec_count };

	if (!attachment->runtime->book_is_new ||
	    kernel_set_process_book(attachment->kernel, &key, attachment->runtime->book))
		return;
	attachment->book_key = key;
	attachment->runtime->book_is_new = false;
}

/* With the probes in place first, the tables and the events that follow leave no gap. */
static void attachment_scan(struct attachment *attachment)
{
	cleanup(closep) int thread_fd = proc_open_thread(attachment->proc_fd);
	cleanup(live_memory_deinit) struct live_memory live = { .fd = -1 };
	struct runtime *runtime = attachment->runtime;
	uint64_t start_ns = clock_now_ns();

	attachment->lost_when_known = attachment->lost_records;
	attachment->code_is_known = live_memory_init(thread_fd, &live) == 0 &&
				    runtime->ops->scan(runtime, &live.memory);
	attachment_publish_book(attachment);
	attachment_publish(attachment);

	uint64_t end_ns = clock_now_ns();
	uint64_t pause_ns =
		MIN((end_ns - attachment->met_ns) / SCAN_PAUSE_SHARE, SCAN_PAUSE_MAX_NS);
	if (attachment->code_is_known && runtime->ops->is_polled)
		pause_ns += SCAN_PAUSE_FACTOR * (end_ns - start_ns);
	attachment->next_scan_ns = end_ns + MAX(pause_ns, SCAN_PAUSE_MIN_NS);
}

static bool attachment_wants_scan(const struct attachment *attachment)
{
	const struct runtime *runtime = attachment->runtime;

	return runtime->base &&
	       (runtime->ops->is_polled || (attachment->probes.tid && !attachment->code_is_known));
}

uint64_t attachment_update(struct attachment *attachment)
{
	if (!attachment->runtime)
		return UINT64_MAX;
	if (!attachment->probes.tid && !attachment->probe_error && !attachment->forbids_probes)
		attachment->probe_error = attachment_bind(attachment);

	int err = probes_adjust(attachment->kernel, attachment->process->pid,
				attachment->needs & ~attachment->shed, &attachment->probes);
	if (err && err != -ESRCH)
		log_errno(err, "process %u cannot be probed for its tracepoints",
			  attachment->process->pid);
	if (attachment_wants_scan(attachment) && clock_now_ns() >= attachment->next_scan_ns)
		attachment_scan(attachment);
	attachment_publish_book(attachment);
	return attachment_wants_scan(attachment) ? attachment->next_scan_ns : UINT64_MAX;
}

bool attachment_awaits_code(const struct attachment *attachment)
{
	return attachment->runtime && !attachment->code_is_known &&
	       (!attachment->runtime->base || attachment_wants_scan(attachment));
}

bool attachment_awaits_mapping(const struct attachment *attachment)
{
	return attachment->runtime && !attachment->runtime->base;
}

const char *attachment_problem(const struct attachment *attachment)
{
	if (!attachment->runtime || attachment->probes.tid)
		return NULL;
	if (attachment->forbids_probes)
		return "--no-uprobes forbids it";
	if (attachment->probe_error == ERROR_SHED)
		return "its probes passed --probe-rate, and were shed";
	if (!attachment->probe_error || attachment->probe_error == -ESRCH)
		return "it died too soon after it started";
	if (!attachment->file->build->sites.count)
		return "its fatal paths were not found in this build";
	return "the kernel refused a uprobe; see 'jitscope doctor'";
}
