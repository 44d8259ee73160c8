#include "core/records.h"

#include <elf.h>
#include <sys/user.h>

#include "arch/regs.h"
#include "base/clock.h"
#include "compose/signal.h"
#include "core/signal_frame.h"

#define USER_64_BIT_CS 0x33
#define STACK_GUARD_MAX (1 << 20) /* how far below its stack an overflowed thread may point */
#define POINTER_MIN (1 << 20)	  /* an argument count is less */

bool signal_is_crash(int number)
{
	return number == SIGSEGV || number == SIGBUS || number == SIGILL || number == SIGFPE ||
	       number == SIGABRT;
}

void signal_event_set_info(struct signal_event *event, const siginfo_t *info, uint32_t own_pid)
{
	int code = info->si_code;

	event->time_ns = CORE_TIME_NS;
	event->number = info->si_signo;
	event->code = code;
	if (code > 0)
		event->address = (uintptr_t)info->si_addr;
	/* The kernel sends SIGXFSZ in the process's own name. */
	if ((code == SI_USER || code == SI_TKILL || code == SI_QUEUE) && info->si_signo != SIGXFSZ)
		event->sender =
			(struct signal_sender){ .known = true,
						.pid = info->si_pid,
						.uid = info->si_uid,
						.is_self = (uint32_t)info->si_pid == own_pid };
}

/*
 * The stack pointer that the process began with, or 0. The argument count lies there, and then come
 * only pointers and nulls, up to the auxiliary vector.
 */
static uint64_t first_stack_top(const struct dump *dump)
{
	uint64_t random = dump_auxv(dump, AT_RANDOM), word;
	const struct dump_segment *stack = dump_segment(dump, random);

	if (!random || !stack)
		return 0;

	const uint8_t *at =
		stack->held ? memmem(stack->data, stack->held, dump->auxv, dump->auxv_size) : NULL;
	while (at && at - stack->data >= WORD_SIZE) {
		at -= WORD_SIZE;
		memcpy(&word, at, sizeof(word));
		if (word && word < POINTER_MIN)
			return stack->start + (at - stack->data);
	}
	return random;
}

/* The stack pointer that a handler on an alternate stack has interrupted; or else `sp`. */
static uint64_t own_stack_pointer(const struct dump *dump, uint64_t sp)
{
	struct signal_frame frame;

	for (uint64_t at = sp; signal_frame_next(dump, &at, sp + STACK_END_BYTES, &frame);) {
		uint64_t start = (uintptr_t)frame.alternate_stack.ss_sp;
		uint64_t size = frame.alternate_stack.ss_size,
			 before = frame.context.gregs[REG_RSP];

		if (sp - start < size && before - start >= size)
			return before;
	}
	return sp;
}

static bool thread_try_top(struct rec_thread *thread, const struct dump *dump, uint64_t sp,
			   uint64_t top)
{
	const struct dump_segment *stack = sp <= top ? dump_segment(dump, top) : NULL;

	if (!stack || sp + STACK_GUARD_MAX < stack->start)
		return false;
	thread->stack_start = stack->start;
	thread->stack_end = stack->end;
	thread->stack_top = top;
	return true;
}

/* By the rules of bpf/stack.h. */
static void thread_measure_stack(struct rec_thread *thread, const struct dump *dump, uint64_t sp,
				 uint64_t first_top)
{
	const struct dump_segment *segment = dump_segment(dump, sp);

	if (!thread_try_top(thread, dump, sp, thread->thread_pointer) &&
	    !thread_try_top(thread, dump, sp, first_top))
		thread->stack_top = segment ? segment->end : sp;
}

void core_thread_move_stack(struct rec_thread *thread, const struct dump *dump, uint64_t sp)
{
	thread_measure_stack(thread, dump, sp, first_stack_top(dump));
}

static uint64_t timeval_ns(struct timeval time)
{
	return time.tv_sec * NS_PER_S + time.tv_usec * NS_PER_US;
}

static struct rec_thread thread_from_status(const struct dump *dump,
					    const struct elf_prstatus *status)
{
	struct user_regs_struct user;

	memcpy(&user, status->pr_reg, sizeof(user));

	struct rec_thread thread = {
		.head = { .kind = REC_THREAD, .lane = LANE_SELF, .tid = status->pr_pid },
		.regs = { user.rax, user.rdx, user.rcx, user.rbx, user.rsi, user.rdi, user.rbp,
			  user.rsp, user.r8, user.r9, user.r10, user.r11, user.r12, user.r13,
			  user.r14, user.r15, user.rip },
		.thread_pointer = user.fs_base,
		/* `syscall` leaves its return address in rcx; `int 0x80` has other numbers. */
		.syscall = user.rcx == user.rip ? (int32_t)user.orig_rax : -1,
	};

	/* The first thread's time is that of the whole process. A debugger leaves all at 0. */
	if (status->pr_pid != dump->process.pr_pid)
		thread.cpu_ns =
			(timeval_ns(status->pr_utime) + timeval_ns(status->pr_stime)) & INT64_MAX;
	else if (dump->by_kernel)
		memcpy(thread.comm, dump->process.pr_fname, COMM_SIZE);
	if (!user.rip && !user.rsp)
		thread.flags = THREAD_IN_KERNEL;
	else if (user.cs != USER_64_BIT_CS)
		thread.flags = THREAD_NOT_64_BIT;
	return thread;
}

/* A debugger's core is of a crash only if the debugger had stopped at one. */
static void death_set_signal(struct rec_death *death, const struct dump *dump,
			     const struct rec_thread *first)
{
	int number = dump->threads.items[0].pr_cursig;

	if (dump->by_kernel ? number <= 0 : !signal_is_crash(number)) {
		death->trigger = DEATH_SNAPSHOT;
		return;
	}
	death->trigger = DEATH_SIGNAL;
	death->crashed_tid = first->head.tid;
	death->signal = (struct signal_event){ .time_ns = CORE_TIME_NS,
					       .number = number,
					       .code = SIGNAL_CODE_LOST };
	if (dump->signal.si_signo == number)
		signal_event_set_info(&death->signal, &dump->signal, dump->process.pr_pid);
	memcpy(death->signal.regs, first->regs, sizeof(first->regs));

	/* Only a signal frame has the processor's error code, but a fetch shows without it. */
	if (death->signal.code > 0 && death->signal.code != SI_KERNEL &&
	    death->signal.address == first->regs[DWARF_IP]) {
		death->signal.is_page_fault = true;
		death->signal.page_fault_error = PAGE_FAULT_FETCH;
	}
}

void core_capture_init(const struct dump *dump, struct capture *ret)
{
	uint64_t first_top = first_stack_top(dump);

	*ret = (struct capture){ .has_death = true, .memory = pieces_new() };
	vec_foreach(status, &dump->threads) {
		struct rec_thread thread = thread_from_status(dump, status);

		thread_measure_stack(&thread, dump, own_stack_pointer(dump, thread.regs[DWARF_SP]),
				     first_top);
		capture_add(ret, &thread.head, sizeof(thread));
		if (status == dump->threads.items)
			death_set_signal(&ret->death, dump, &thread);
	}
	ret->death.thread_count = HASH_COUNT(ret->threads);
	ret->death.uid = dump->process.pr_uid;
	memcpy(ret->death.comm, dump->process.pr_fname, COMM_SIZE);
}
