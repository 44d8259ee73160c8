/* The parser of cores, and what is built on it, on a small made-up core and damaged copies. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <elf.h>
#include <sys/user.h>
#include <zstd.h>

#include "compose/compose.h"
#include "core/binaries.h"
#include "core/core.h"
#include "core/records.h"
#include "core/signal_frame.h"
#include "core/unpack.h"
#include "fuzz.h"

#define PAGE ((size_t)4096)
#define PID 100
#define CODE 0x400000
#define ALTERNATE 0x600000
#define STACK 0x700000
#define FRAME (ALTERNATE + 0x400)

enum {
	NOTES,
	CODE_SEGMENT,
	ALTERNATE_SEGMENT,
	STACK_SEGMENT,
	SEGMENTS
};

struct sample {
	Elf64_Ehdr header;
	Elf64_Phdr segments[SEGMENTS];
	uint8_t notes[1400];
	uint8_t alternate[PAGE];
	uint8_t stack[PAGE];
};

static struct sample sample;

static void add_note(uint32_t type, const void *body, uint32_t size)
{
	Elf64_Phdr *notes = &sample.segments[NOTES];
	Elf64_Nhdr head = { sizeof("CORE"), size, type };
	uint8_t *at = sample.notes + notes->p_filesz;

	notes->p_filesz += sizeof(head) + 8 + size;
	assert_true(notes->p_filesz <= sizeof(sample.notes));
	memcpy(mempcpy(mempcpy(at, &head, sizeof(head)), "CORE\0\0\0", 8), body, size);
}

static void add_thread(int tid, uint64_t sp, uint64_t thread_pointer)
{
	struct elf_prstatus status = { .pr_pid = tid, .pr_cursig = SIGSEGV, .pr_utime.tv_sec = 2 };
	struct user_regs_struct regs = { .rip = CODE,
					 .rsp = sp,
					 .rdx = 3,
					 .cs = 0x33,
					 .orig_rax = -1,
					 .fs_base = thread_pointer };

	memcpy(status.pr_reg, &regs, sizeof(regs));
	add_note(NT_PRSTATUS, &status, sizeof(status));
}

static void add_segment(int index, uint64_t address, size_t offset, uint32_t flags)
{
	sample.segments[index] = (Elf64_Phdr){ .p_type = PT_LOAD,
					       .p_flags = flags,
					       .p_offset = offset,
					       .p_vaddr = address,
					       .p_filesz = offset ? PAGE : 0,
					       .p_memsz = PAGE };
}

/* The first thread is in a handler on an alternate stack. */
static void add_stacks(const uint64_t *auxv, size_t auxv_size)
{
	const uint64_t arguments[] = { 1, STACK + 0xf00, 0, STACK + 0xf08, 0 };
	struct signal_frame frame = {
		.flags = 7,
		.alternate_stack = { .ss_sp = (void *)ALTERNATE, .ss_size = PAGE },
		.context = { .gregs = { [REG_RSP] = STACK + 0x100,
					[REG_CSGSFS] = 0x2b000000000033 },
			     .fpregs = (void *)(FRAME + sizeof(frame) + 16) },
	};

	memcpy(mempcpy(sample.stack + 0x800, arguments, sizeof(arguments)), auxv, auxv_size);
	memcpy(sample.alternate + (FRAME - ALTERNATE), &frame, sizeof(frame));
	memcpy(sample.alternate + 0x100, &frame, sizeof(frame)); /* a handler's copy */
}

static int make_sample(void **state)
{
	const uint64_t auxv[] = { AT_ENTRY, CODE, AT_RANDOM, STACK + 0xe00, AT_NULL, 0 };
	const struct elf_prpsinfo process = { .pr_pid = PID, .pr_fname = "sample" };
	siginfo_t signal = { .si_signo = SIGSEGV, .si_code = SEGV_MAPERR };
	const struct {
		uint64_t words[5];
		char path[32];
	} files = { { 1, PAGE, CODE, CODE + PAGE, 2 }, "/absent/program (deleted)" };

	(void)state;
	sample.header =
		(Elf64_Ehdr){ .e_ident = { 0x7f, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB, 1 },
			      .e_type = ET_CORE,
			      .e_machine = EM_X86_64,
			      .e_version = EV_CURRENT,
			      .e_phoff = offsetof(struct sample, segments),
			      .e_phentsize = sizeof(Elf64_Phdr),
			      .e_phnum = SEGMENTS };
	sample.segments[NOTES] =
		(Elf64_Phdr){ .p_type = PT_NOTE, .p_offset = offsetof(struct sample, notes) };
	add_segment(CODE_SEGMENT, CODE, 0, PF_R | PF_X);
	add_segment(ALTERNATE_SEGMENT, ALTERNATE, offsetof(struct sample, alternate), PF_R | PF_W);
	add_segment(STACK_SEGMENT, STACK, offsetof(struct sample, stack), PF_R | PF_W);
	signal.si_addr = (void *)0x10;
	add_thread(PID, ALTERNATE + 0x80, 0);
	add_note(NT_PRPSINFO, &process, sizeof(process));
	add_note(NT_SIGINFO, &signal, sizeof(signal));
	add_note(NT_AUXV, auxv, sizeof(auxv));
	add_note(NT_FILE, &files, sizeof(files));
	add_thread(PID + 1, 0x1234, 0x5000);
	add_stacks(auxv, sizeof(auxv));
	return 0;
}

static void test_threads_and_signal(void **state)
{
	cleanup(dump_deinit) struct dump dump;
	cleanup(capture_deinit) struct capture capture = { 0 };

	(void)state;
	assert_null(dump_init((const uint8_t *)&sample, sizeof(sample), &dump));
	assert_false(dump.is_damaged || dump.notes_are_cut);
	core_capture_init(&dump, &capture);
	assert_int_equal(capture.death.crashed_tid, PID);
	assert_int_equal(capture.death.signal.address, 0x10);

	const struct rec_thread *first = &capture_find_thread(&capture, PID)->record;
	assert_int_equal(first->regs[DWARF_DX], 3);
	assert_int_equal(first->stack_start, STACK);
	assert_int_equal(first->stack_top, STACK + 0x800);
	assert_int_equal(first->cpu_ns, 0);

	const struct rec_thread *second = &capture_find_thread(&capture, PID + 1)->record;
	assert_int_equal(second->stack_start, 0);
	assert_int_equal(second->cpu_ns, 2000000000);
}

static void test_mapped_files(void **state)
{
	cleanup(dump_deinit) struct dump dump;

	(void)state;
	assert_null(dump_init((const uint8_t *)&sample, sizeof(sample), &dump));

	struct binaries *binaries = binaries_new(&dump, -1);
	const mapping_list *mappings = binaries_mappings(binaries);
	assert_int_equal(mappings->count, 1);
	assert_string_equal(mappings->items[0].path, "/absent/program");
	assert_int_equal(mappings->items[0].offset, 2 * PAGE);
	assert_int_equal(mappings->items[0].flags,
			 MAPPING_FILE | MAPPING_EXECUTABLE | MAPPING_PRISTINE | MAPPING_MAIN);
	binaries_free(binaries);
}

static void test_a_copy_of_a_signal_frame_is_none(void **state)
{
	cleanup(dump_deinit) struct dump dump;
	struct signal_frame frame;
	uint64_t at = ALTERNATE + 1;

	(void)state;
	assert_null(dump_init((const uint8_t *)&sample, sizeof(sample), &dump));
	assert_true(signal_frame_next(&dump, &at, ALTERNATE + PAGE, &frame));
	assert_in_range(at, FRAME, FRAME + sizeof(frame));
	assert_false(signal_frame_next(&dump, &at, ALTERNATE + PAGE, &frame));
}

static void test_every_cut_is_called_truncated(void **state)
{
	(void)state;
	for (size_t size = SELFMAG; size < sizeof(sample); size++) {
		cleanup(freep) uint8_t *part = xmemdup(&sample, size);
		cleanup(dump_deinit) struct dump dump;
		cleanup(freep) char *problem = dump_init(part, size, &dump);

		if (problem)
			assert_non_null(strstr(problem, "truncated"));
		else
			assert_true(dump.whole_size == sizeof(sample) && !dump.is_damaged);
		assert_true(!problem || size < offsetof(struct sample, alternate));
	}
}

static void assert_in_order_and_in_bounds(const struct dump *dump, const uint8_t *data, size_t size)
{
	uint64_t last = 0;

	vec_foreach(segment, &dump->segments) {
		struct cursor bytes = dump_bytes(dump, segment->start);

		assert_true(last <= segment->start && segment->start < segment->end);
		assert_true(bytes.size <= segment->end - segment->start);
		assert_true(!bytes.size ||
			    (bytes.data >= data && bytes.size <= size - (bytes.data - data)));
		last = segment->end;
	}
	last = 0;
	vec_foreach(file, &dump->files) {
		assert_true(last <= file->start && file->start < file->end);
		last = file->end;
	}
}

static void path_of(int fd, char ret[32])
{
	assert_true(fd >= 0);
	snprintf(ret, 32, "/proc/self/fd/%d", fd);
}

static void assert_gives_a_report(const uint8_t *data, size_t size)
{
	cleanup(closep) int fd = file_from_bytes(data, size);
	cleanup(core_freep) struct core *core = NULL;
	char path[32];

	path_of(fd, path);
	assert_int_equal(core_open(path, NULL, &core), 0);

	struct summary_source source = core_source(core, NULL);
	cleanup(json_decrefp) json_t *report = compose_report(&source.input);
	source.amend(source.context, report);
	assert_true(json_array_size(json_object_get(report, "threads")) > 0);
}

static void test_damage_gives_a_report_or_a_reason(void **state)
{
	struct fuzz fuzz = { .state = 1 };
	unsigned outcomes[2] = { 0 };

	(void)state;
	for (int round = 0; round < 10000; round++) {
		size_t size;
		cleanup(freep) uint8_t *data = fuzz_mutate(&fuzz, &sample, sizeof(sample), &size);
		cleanup(dump_deinit) struct dump dump;

		if (size == sizeof(sample))
			fuzz_damage(&fuzz, data, offsetof(struct sample, alternate), 8);

		cleanup(freep) char *problem = dump_init(data, size, &dump);
		outcomes[!problem]++;
		if (problem)
			continue;
		assert_in_order_and_in_bounds(&dump, data, size);
		assert_gives_a_report(data, size);
	}
	assert_true(outcomes[0] > 500 && outcomes[1] > 500);
}

/* Runs of zeros and of noise, of any length, in two frames. */
static void test_unpacking_restores_every_byte(void **state)
{
	enum {
		SIZE = 1 << 20
	};
	struct fuzz fuzz = { .state = 2 };
	cleanup(freep) uint8_t *packed = xzalloc(2 * SIZE);

	(void)state;
	for (int round = 0; round < 20; round++) {
		cleanup(freep) uint8_t *plain = xzalloc(SIZE);
		cleanup(file_view_deinit) struct file_view view = { 0 };
		size_t size = SIZE - fuzz_below(&fuzz, 3 * PAGE), first = size / 3;
		char path[32];

		memcpy(plain, (const uint8_t[]){ ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3 }, SELFMAG);
		for (int run = 0; run < 20; run++) {
			uint8_t *at = plain + PAGE + fuzz_below(&fuzz, size - 6 * PAGE);

			for (size_t left = fuzz_below(&fuzz, 5 * PAGE); left; left--)
				*at++ = fuzz_next(&fuzz);
		}

		size_t used = ZSTD_compress(packed, SIZE, plain, first, 1);
		used += ZSTD_compress(packed + used, SIZE, plain + first, size - first, 1);

		cleanup(closep) int fd = file_from_bytes(packed, used);
		path_of(fd, path);
		assert_int_equal(core_file_map(path, &view), 0);
		assert_int_equal(view.size, size);
		assert_memory_equal(view.data, plain, size);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_threads_and_signal),
		cmocka_unit_test(test_mapped_files),
		cmocka_unit_test(test_a_copy_of_a_signal_frame_is_none),
		cmocka_unit_test(test_every_cut_is_called_truncated),
		cmocka_unit_test(test_damage_gives_a_report_or_a_reason),
		cmocka_unit_test(test_unpacking_restores_every_byte),
	};

	return cmocka_run_group_tests(tests, make_sample, NULL);
}
