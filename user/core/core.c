#include "core/core.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "base/json.h"
#include "base/log.h"
#include "base/warning.h"
#include "core/binaries.h"
#include "core/first_fault.h"
#include "core/records.h"
#include "core/unpack.h"
#include "report/query.h"

struct core {
	struct compose_core common;
	struct file_view view;
	uint64_t mtime_s;
	int root_fd;
	struct dump dump;
	struct binaries *binaries;
	struct rec_process process;
	struct capture capture;
	enum first_fault first_fault;
};

static size_t core_read(struct memory *memory, uint64_t address, void *buffer, size_t size)
{
	struct core *core = (struct core *)memory;
	struct cursor bytes = dump_bytes(&core->dump, address);

	if (!bytes.size) {
		binaries_note_miss(core->binaries, address);
		return 0;
	}
	size = size < bytes.size ? size : bytes.size;
	memcpy(buffer, bytes.data, size);
	return size;
}

static void core_find_first_fault(struct compose_core *common, struct scene *scene)
{
	struct core *core = (struct core *)common;

	core->first_fault = first_fault_find(&core->dump, scene);
}

int core_open(const char *path, const char *sysroot, struct core **ret)
{
	cleanup(core_freep) struct core *core = xzalloc(sizeof(*core));
	struct stat status;

	core->root_fd = open(sysroot ?: "/", O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (core->root_fd < 0)
		return log_errno(-errno, "cannot use %s as the sysroot", sysroot ?: "/");

	int err = core_file_map(path, &core->view);
	if (err)
		return err;

	cleanup(freep) char *problem = dump_init(core->view.data, core->view.size, &core->dump);
	if (problem)
		return log_fail(-ENOEXEC, "%s %s", path, problem);

	core->common = (struct compose_core){ .memory = { .read = core_read },
					      .find_first_fault = core_find_first_fault };
	core->mtime_s = stat(path, &status) ? 0 : status.st_mtime;
	core->binaries = binaries_new(&core->dump, core->root_fd);
	core->process.pid = core->process.ns_pid = core->dump.process.pr_pid;
	core_capture_init(&core->dump, &core->capture);
	*ret = take_ptr(core);
	return 0;
}

void core_free(struct core *core)
{
	if (!core)
		return;
	capture_deinit(&core->capture);
	binaries_free(core->binaries);
	dump_deinit(&core->dump);
	file_view_deinit(&core->view);
	closep(&core->root_fd);
	free(core);
}

/* A runtime's unwind rules lie in its heap. */
static void note_blame_truncation(json_t *note)
{
	if (member_equals(note, "code", "bad-unwind-info") ||
	    member_equals(note, "code", "no-unwind-info") ||
	    member_equals(note, "code", "code-unreadable"))
		json_object_set_new(note, "message",
				    json_sprintf("%s; the core is truncated, which may be why",
						 json_get_text(note, "message")));
}

/* The unwinder knows only that a stack could not be read. */
static void core_explain_stacks(const struct core *core, json_t *threads)
{
	json_t *thread;
	size_t index;
	uint64_t sp;

	json_array_foreach(threads, index, thread) {
		json_t *note = json_object_get(thread, "incomplete");

		if (core->dump.size < core->dump.whole_size)
			note_blame_truncation(note);
		if (!member_equals(note, "code", "stack-unreadable") ||
		    !json_get_hex(json_object_get(thread, "registers"), "sp", &sp))
			continue;

		const struct dump_segment *stack = dump_segment(&core->dump, sp);
		bool is_cut = stack && stack->held < stack->dumped;
		if (is_cut)
			json_set_text(note, "code", "core-truncated");
		json_set_text(note, "message",
			      is_cut ? "the core is cut off before the rest of this stack"
				     : "the stack leads to memory that is not in the core");
	}
}

static void core_amend(void *context, json_t *report)
{
	const struct core *core = context;
	const struct dump *dump = &core->dump;

	if (dump->size < dump->whole_size)
		report_warn(report, "core-truncated",
			    "the core is truncated: it has %" PRIu64 " of %" PRIu64 " bytes%s",
			    dump->size, dump->whole_size,
			    dump->notes_are_cut ? ", and some threads may be missing" : "");
	if (core->first_fault != FIRST_FAULT_KNOWN)
		report_warn(report, "first-fault-overwritten", "the crash handler %s",
			    core->first_fault == FIRST_FAULT_LOST
				    ? "faulted too, and overwrote the first fault; the cause shown "
				      "is the handler's"
				    : "overwrote the first fault's signal and address");
	if (dump->is_damaged)
		report_warn(report, "core-damaged",
			    "some of the core's headers or notes are malformed, and are left out");
	if (!dump->files.count) {
		report_warn(report, "core-no-files",
			    "the core does not list its mapped files, so stacks cannot be walked");
		json_object_del(json_object_get(report, "process"), "runtime");
	}
	if (dump->notes_are_cut || dump->is_damaged)
		json_object_del(json_object_get(report, "capture"), "threads_expected");
	if (dump->size < dump->whole_size || dump->is_damaged)
		json_object_set_new(report, "complete", json_false());
	binaries_explain(core->binaries, core->mtime_s, report);
	core_explain_stacks(core, json_object_get(report, "threads"));
}

struct summary_source core_source(struct core *core, const struct debug_search *search)
{
	return (struct summary_source){
		.input = { .process = &core->process,
			   .capture = &core->capture,
			   .mappings = binaries_mappings(core->binaries),
			   .files = { binaries_open, core->binaries, core->root_fd, search },
			   .live = &core->common.memory,
			   .core = &core->common },
		.amend = core_amend,
		.context = core,
	};
}
