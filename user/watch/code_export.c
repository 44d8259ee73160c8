#include "watch/code_export.h"

#include <sys/param.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/sandbox.h"
#include "base/strbuf.h"
#include "base/units.h"
#include "compose/side_files.h"
#include "memory/live.h"

#define FILES_MAX 16384
#define LOOK_PAUSE_MIN_NS (100 * NS_PER_MS)
#define LOOK_PAUSE_STARTING_NS (5 * NS_PER_MS)
#define LOOK_PAUSE_FACTOR 20 /* times as long as the last look took */
#define LOOK_PAUSE_MAX_NS (2 * NS_PER_S)
#define UNREADABLE_NAME "(code whose name could not be read)"

/* What lasts until an exec. */
struct program {
	struct code_sink sink; /* first, so that it leads back here */
	struct memory memory;
	struct live_memory live;
	struct proc_identity identity;
	uint64_t look_ns;
	uint64_t lost_records, probed_ns; /* as of the last look */
	bool has_looked;
	uint64_t methods_seen;
	uint64_t methods_gone; /* counted by the runtime, and freed before the first look */
	uint64_t counts_before[CODE_KINDS];
};

struct code_export {
	struct program program; /* first */
	struct export_context *context;
	struct attachment *attachment;
	struct holdings *holdings;
	bool has_output;
	struct code_output output;
};

static void export_add(struct code_sink *sink, const struct code_record *code)
{
	struct code_export *export = (struct code_export *)sink;
	struct code_record named = *code;

	if (!code->size || code->size > CODE_BYTES_MAX || code->start + code->size < code->start)
		return;
	export->program.methods_seen += code->kind == CODE_COMPILED;
	/* It is lost, but must still take the place of what was at its address. */
	if (!code->name) {
		named.name = UNREADABLE_NAME;
		named.kind = CODE_STUB;
	}
	code_output_add(&export->output, &named);
}

/* A probe cannot read a page of a file that is not in memory, and the process may be gone by now.
 */
static size_t program_read(struct memory *memory, uint64_t address, void *buffer, size_t size)
{
	struct program *program =
		(struct program *)((char *)memory - offsetof(struct program, memory));
	const struct code_sink *sink = &program->sink;
	size_t got = program->live.fd < 0 ? 0
					  : program->live.memory.read(&program->live.memory,
								      address, buffer, size);

	for (size_t i = sink->files.count; !got && i-- > 0;) {
		const struct mapping *mapping = &sink->files.items[i].mapping;

		if (address < mapping->start || address >= mapping->end)
			continue;

		cleanup(closep) int fd = code_sink_open(sink, i);
		char head[8];
		if (fd < 0 || pread(fd, head, sizeof(head), 0) != sizeof(head) ||
		    !runtime_needs_file(head, sizeof(head)))
			break;

		ssize_t part = pread(fd, buffer, MIN(size, mapping->end - address),
				     (off_t)(address - mapping->start + mapping->offset));
		return part < 0 ? 0 : part;
	}
	return got;
}

static int export_start_broker(const struct code_sink *sink, struct broker *ret)
{
	const struct code_export *export = (const struct code_export *)sink;

	return side_files_start(&(struct side_files){ export->holdings->root.fd,
						      .identity = export->program.identity },
				ret);
}

static void export_begin_program(struct code_export *export)
{
	const struct rec_process *process = export->attachment->process;
	struct program *program = &export->program;
	const struct code_sink sink = {
		.add = export_add,
		.wants_detail = export->context->options.dump_dir,
		.pid = process->pid,
		.memory = &program->memory,
		.opener = { .open = holdings_open, .context = export->holdings },
		.start_broker = export_start_broker,
		.is_doubtful = true,
	};

	*program = (struct program){ .sink = sink, .memory.read = program_read, .live.fd = -1 };
}

struct code_export *code_export_new(struct export_context *context, struct attachment *attachment,
				    struct holdings *holdings)
{
	struct code_export *export = xzalloc(sizeof(*export));

	*export = (struct code_export){ .context = context,
					.attachment = attachment,
					.holdings = holdings };
	export_begin_program(export);
	return export;
}

void code_export_free(struct code_export *export)
{
	if (export && export->has_output)
		code_output_deinit(&export->output);
	free(export);
}

static uint64_t process_program_ns(const struct rec_process *process)
{
	return process->event == PROCESS_EXECUTED ? process->head.time_ns : process->start_ns;
}

static void export_meet_runtime(struct code_export *export)
{
	const struct attachment *attachment = export->attachment;
	cleanup(closep) int thread_fd = proc_open_thread(attachment->proc_fd);
	struct program *program = &export->program;
	struct proc_status status = { .identity = { .uid = SANDBOX_ID, .gid = SANDBOX_ID } };

	proc_read_status(thread_fd, &status);
	program->identity = status.identity;
	if (!export->has_output)
		code_output_init(export->context, attachment->process, attachment->proc_fd,
				 attachment->probes.tid ? attachment->probes.attached_ns
							: clock_now_ns(),
				 &export->output);
	export->has_output = true;
	for (int kind = 0; kind < CODE_KINDS; kind++)
		program->counts_before[kind] = code_output_count(&export->output, kind);
	live_memory_init(thread_fd, &program->live);
	program->sink.complete_ns = process_program_ns(attachment->process);
	attachment->runtime->sink = &program->sink;
}

bool code_export_see(struct code_export *export, const struct mapping *mapping, uint64_t time_ns)
{
	const struct runtime *runtime = export->attachment->runtime;
	struct code_sink *sink = &export->program.sink;
	struct sink_file file = { *mapping,
				  time_ns ?: process_program_ns(export->attachment->process) };

	if (runtime && !runtime->sink)
		export_meet_runtime(export);
	if (sink->files.count >= FILES_MAX)
		return false;
	/* Only the first mapping of a file comes with its path. */
	vec_foreach(known, &sink->files) {
		if (!file_id_equal(&known->mapping.file, &mapping->file))
			continue;
		if (known->mapping.start == mapping->start)
			return false;
		file.mapping.path = file.mapping.path ?: known->mapping.path;
	}
	file.mapping.path = file.mapping.path ? xstrdup(file.mapping.path) : NULL;
	vec_push(&sink->files, file);
	export->program.look_ns = 0;
	return runtime && !mapping->start;
}

static void export_look(struct code_export *export, uint64_t lost_records, bool is_last)
{
	const struct attachment *attachment = export->attachment;
	struct program *program = &export->program;
	struct runtime *runtime = attachment->runtime;
	struct code_sink *sink = &program->sink;
	uint64_t start_ns = clock_now_ns();

	sink->is_doubtful |= !attachment->probes.tid ||
			     attachment->probes.attached_ns != program->probed_ns ||
			     lost_records != program->lost_records;
	if (!runtime->base || !runtime->ops->export_code(runtime, is_last)) {
		program->look_ns =
			start_ns + MIN(LOOK_PAUSE_STARTING_NS + (start_ns - attachment->met_ns) / 8,
				       LOOK_PAUSE_MAX_NS);
		return;
	}
	if (!program->has_looked && sink->count > program->methods_seen)
		program->methods_gone = sink->count - program->methods_seen;
	librarian_rest(&sink->librarian);
	program->has_looked = true;
	program->lost_records = lost_records;
	program->probed_ns = attachment->probes.attached_ns;
	sink->is_doubtful = false;
	if (attachment->code_is_known)
		sink->complete_ns = start_ns;

	uint64_t pause_ns = LOOK_PAUSE_FACTOR * (clock_now_ns() - start_ns);
	program->look_ns = start_ns + MIN(MAX(pause_ns, LOOK_PAUSE_MIN_NS), LOOK_PAUSE_MAX_NS);
}

uint64_t code_export_tend(struct code_export *export, uint64_t lost_records)
{
	const struct runtime *runtime = export->attachment->runtime;

	if (!runtime || !runtime->sink)
		return UINT64_MAX;
	if (clock_now_ns() >= export->program.look_ns)
		export_look(export, lost_records, false);
	code_output_flush(&export->output, false);
	return export->program.look_ns;
}

static void export_tell_counts(const struct code_export *export)
{
	const struct program *program = &export->program;
	const struct code_sink *sink = &program->sink;
	cleanup(freep) char *path = code_output_path(&export->output);
	uint64_t counts[CODE_KINDS];
	struct strbuf text = { 0 };

	for (int kind = 0; kind < CODE_KINDS; kind++)
		counts[kind] =
			code_output_count(&export->output, kind) - program->counts_before[kind];

	uint64_t expected = MAX(sink->count - program->methods_gone, program->methods_seen);
	strbuf_add(&text, "%s methods written, %s lost", units_count(counts[CODE_COMPILED]).text,
		   units_count(expected - counts[CODE_COMPILED]).text);
	if (sink->has_count)
		strbuf_add(&text, " (the runtime counted %s", units_count(sink->count).text);
	else
		strbuf_add(&text, " (the runtime's own count could not be read");
	if (program->methods_gone)
		strbuf_add(&text, ", of which %s were gone before the attach",
			   units_count(program->methods_gone).text);
	strbuf_add(&text, "); also %s stubs", units_count(counts[CODE_STUB]).text);
	if (counts[CODE_IN_FILE])
		strbuf_add(&text, " and %s precompiled methods",
			   units_count(counts[CODE_IN_FILE]).text);
	log_line("process %u: %s, in %s", sink->pid, text.text, path);
}

void code_export_end_program(struct code_export *export)
{
	struct runtime *runtime = export->attachment->runtime;
	struct program *program = &export->program;

	if (runtime && runtime->sink) {
		program->sink.is_doubtful = true;
		export_look(export, program->lost_records, true);
		code_output_flush(&export->output, true);
		if (!export->output.is_left_to_another)
			export_tell_counts(export);
		runtime->sink = NULL;
	}
	librarian_deinit(&program->sink.librarian);
	live_memory_deinit(&program->live);
	vec_foreach(file, &program->sink.files)
		free(file->mapping.path);
	vec_deinit(&program->sink.files);
	export_begin_program(export);
}
