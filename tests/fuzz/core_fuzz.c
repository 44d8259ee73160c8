/* Core files, plain and compressed, as far as their report. */
#include <fcntl.h>
#include <sys/reg.h>
#include <zstd.h>

#include "../unit/fake_core.h"
#include "compose/compose.h"
#include "core/core.h"
#include "core/dump.h"
#include "core/signal_frame.h"
#include "harness.h"
#include "runtime/runtime.h"

#define TRAP_PAGE 14
#define EFLAGS_RESUME (1 << 16)
#define RUNTIME_PATH "/runtime.so"

static struct runtime_build *build;

/* Has the sample map a runtime that can be opened, and fault in it. */
static void sample_add_runtime(void)
{
	cleanup(fixture_unload) struct fixture runtime = fixture_load("fuzz", "runtime.so");
	cleanup(freep) char *path = xasprintf("%s" RUNTIME_PATH, harness_folder());
	cleanup(fclosep) FILE *file = fopen(path, "we");
	cleanup(binary_freep) struct binary *binary = NULL;
	const struct {
		uint64_t start, end, page;
		char path[16];
	} range = { CODE, CODE + 2 * PAGE, 0, RUNTIME_PATH };
	uint8_t *name = memmem(sample.notes, sizeof(sample.notes), "/absent", strlen("/absent"));
	uint8_t *first_thread = sample.notes + sizeof(Elf64_Nhdr) + 8;
	uint8_t *frame_at = sample.alternate + (FRAME - ALTERNATE);
	struct signal_frame frame;

	require(name && file && fwrite(runtime.data, runtime.size, 1, file) && !fflush(file));
	memcpy(name - 3 * sizeof(uint64_t), &range, sizeof(range));
	sample.segments[CODE_SEGMENT].p_memsz = range.end - range.start;

	cleanup(closep) int fd = file_open_regular(AT_FDCWD, path);
	require(binary_open(fd, &binary) == 0);
	build = runtime_build_new(binary);
	require(build && !build->refusal);

	/* That function starts with a call, to which the thread returns a few times. */
	uint64_t ip = CODE + binary_export(binary, "monoeg_g_logv");
	struct code_walk walk = code_walk_from(binary, ip - CODE);
	require(code_walk_find(&walk, INSN_CALL, 4));

	uint64_t caller = CODE + walk.next;
	memcpy(first_thread + offsetof(struct elf_prstatus, pr_reg[RIP]), &ip, sizeof(ip));
	for (size_t at = 0x80; at < 0xb0; at += 16)
		memcpy(sample.alternate + at, &caller, sizeof(caller));

	memcpy(&frame, frame_at, sizeof(frame));
	frame.info = (siginfo_t){ .si_signo = SIGSEGV, .si_code = SEGV_MAPERR };
	frame.context.gregs[REG_TRAPNO] = TRAP_PAGE;
	frame.context.gregs[REG_EFL] = EFLAGS_RESUME;
	frame.context.gregs[REG_RIP] = (greg_t)ip;
	memcpy(sample.stack + 0x100, &caller, sizeof(caller));
	memcpy(frame_at, &frame, sizeof(frame));
}

/* As when a handler has raised its own signal. */
static void sample_raise_signal(void)
{
	const Elf64_Nhdr head = { sizeof("CORE"), sizeof(siginfo_t), NT_SIGINFO };
	uint8_t *note = memmem(sample.notes, sizeof(sample.notes), &head, sizeof(head));
	siginfo_t signal = { .si_signo = SIGSEGV, .si_code = SI_TKILL };

	require(note);
	signal.si_pid = PID;
	memcpy(note + sizeof(head) + 8, &signal, sizeof(signal));
}

void harness_prepare(void)
{
	uint8_t packed[sizeof(sample)];

	make_sample(NULL);
	harness_seed(&sample, sizeof(sample));
	harness_seed(packed, ZSTD_compress(packed, sizeof(packed), &sample, sizeof(sample), 1));
	sample_add_runtime();
	harness_seed(&sample, sizeof(sample));
	sample_raise_signal();
	harness_seed(&sample, sizeof(sample));
}

/* core_open() maps its file, where the sanitizer would miss a read past the end. */
static void check_segments(const uint8_t *data, size_t size)
{
	cleanup(dump_deinit) struct dump dump;
	cleanup(freep) char *problem = dump_init(data, size, &dump);
	uint64_t last = 0;

	if (problem)
		return;
	vec_foreach(segment, &dump.segments) {
		struct cursor bytes = dump_bytes(&dump, segment->start);

		require(last <= segment->start && segment->start < segment->end);
		require(bytes.size <= segment->end - segment->start);
		require(!bytes.size ||
			(bytes.data >= data && bytes.size <= size - (bytes.data - data)));
		last = segment->end;
	}
}

/* As a worker does, but with the file inspected only once. */
static void input_find_runtime(struct compose_input *input)
{
	vec_foreach(mapping, input->mappings) {
		if (!(mapping->flags & MAPPING_EXECUTABLE) ||
		    strcmp(mapping->path ?: "", RUNTIME_PATH) != 0)
			continue;
		input->build = build;
		input->runtime = runtime_new_at(build, mapping);
		return;
	}
}

void harness_run(const uint8_t *data, size_t size)
{
	cleanup(closep) int fd = file_from_bytes(data, size);
	cleanup(freep) char *path = xasprintf("/proc/self/fd/%d", fd);
	cleanup(core_freep) struct core *core = NULL;

	check_segments(data, size);
	/* The input names files, so they are looked for in a folder of our own. */
	if (core_open(path, harness_folder(), &core))
		return;

	struct summary_source source = core_source(core, NULL);
	input_find_runtime(&source.input);

	cleanup(json_decrefp) json_t *report = compose_report(&source.input);
	runtime_free(source.input.runtime);
	source.amend(source.context, report);
	require(json_array_size(json_object_get(report, "threads")) > 0);
	require(json_dumpf(report, harness_sink(), JSON_COMPACT) == 0);
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t size_max, unsigned seed)
{
	const size_t head_size = offsetof(struct sample, alternate);

	if (seed % 8 == 0 || size < head_size)
		return LLVMFuzzerMutate(data, size, size_max);
	/* The headers and notes are the smaller part, and need most of the changes. */
	harness_mutate_in_place(data, seed % 2 ? head_size : size, seed, STACK);
	return size;
}
