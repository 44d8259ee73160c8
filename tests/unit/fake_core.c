#include "fake_core.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#include <string.h>
#include <sys/user.h>

#include "core/signal_frame.h"

struct sample sample;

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

int make_sample(void **state)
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
