/*
 * The stack says where a fault was, and the kernel's signal frame says what it was. A handler that
 * is still running has that frame on its stack. One that has returned, to a call that it forged or
 * to a signal that it raised, has left it behind in memory. Such a frame counts only if its
 * registers lead to just the place that the stack shows.
 */
#include "core/first_fault.h"

#include "compose/signal.h"
#include "core/forged_call.h"
#include "core/records.h"
#include "core/signal_frame.h"

#define SIGNAL_BIT(number) (1ULL << ((number)-1))
#define FAULT_SIGNALS \
	(SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGBUS) | SIGNAL_BIT(SIGILL) | SIGNAL_BIT(SIGFPE))
#define EFLAGS_RESUME (1 << 16) /* the processor sets it when an instruction faults */

#define SIGINFO_USED_BYTES 48	 /* the kernel clears the rest */
#define FORGED_FUNCTION_MAX 1024 /* the size of its code, and of its frame */
#define SEARCH_BYTES_MAX (2ULL << 30)

enum trap {
	TRAP_DIVIDE = 0,
	TRAP_OPCODE = 6,
	TRAP_STACK_SEGMENT = 12,
	TRAP_PROTECTION = 13,
	TRAP_PAGE = 14,
};

struct inquiry {
	const struct dump *dump;
	struct scene *scene;
	struct signal_event last; /* the signal that the core names */
	const struct elf_prstatus *status;
	struct captured_thread *thread;
	struct signal_event left; /* a fault whose handler has returned */
	struct signal_frame left_frame;
	struct frame diverted; /* where the stack shows a fault, and no signal frame for it */
};

/* The signals that the thread's last trap can have raised. */
static uint64_t trap_signals(const struct dump *dump, const greg_t *gregs)
{
	switch (gregs[REG_TRAPNO]) {
	case TRAP_DIVIDE:
		return SIGNAL_BIT(SIGFPE);
	case TRAP_OPCODE:
		return SIGNAL_BIT(SIGILL);
	case TRAP_STACK_SEGMENT:
		return SIGNAL_BIT(SIGBUS);
	case TRAP_PROTECTION:
		return SIGNAL_BIT(SIGSEGV);
	case TRAP_PAGE:
		return SIGNAL_BIT(SIGSEGV) |
		       (dump_segment(dump, gregs[REG_CR2]) ? SIGNAL_BIT(SIGBUS) : 0);
	default:
		return 0;
	}
}

static bool siginfo_is_well_formed(const siginfo_t *info)
{
	static const uint8_t zeros[sizeof(*info) - SIGINFO_USED_BYTES];

	return info->si_signo > 0 && info->si_signo < NSIG && !info->si_errno &&
	       memcmp((const uint8_t *)info + SIGINFO_USED_BYTES, zeros, sizeof(zeros)) == 0;
}

/* Whether the frame's siginfo is of a crash, and agrees with the rest of the frame. */
static bool frame_has_info(const struct signal_frame *frame)
{
	const greg_t *gregs = frame->context.gregs;
	const siginfo_t *info = &frame->info;

	if (!siginfo_is_well_formed(info) || !signal_is_crash(info->si_signo))
		return false;
	if (info->si_code <= 0)
		return (info->si_code == SI_TKILL || info->si_code == SI_USER) && info->si_pid > 0;
	if (info->si_signo == SIGABRT || !(gregs[REG_EFL] & EFLAGS_RESUME))
		return false;
	if (info->si_code == SI_KERNEL)
		return !info->si_addr && gregs[REG_TRAPNO] != TRAP_PAGE;
	return info->si_code < SI_KERNEL &&
	       (greg_t)info->si_addr == gregs[gregs[REG_TRAPNO] == TRAP_PAGE ? REG_CR2 : REG_RIP];
}

/*
 * A handler without SA_SIGINFO is given only the thread's last trap, which may be an old one or
 * none. It counts if its signal is the one that the handler has blocked, or has met again.
 */
static int frame_infer_signal(const struct inquiry *inquiry, const struct signal_frame *frame)
{
	const greg_t *gregs = frame->context.gregs;
	uint64_t blocked = inquiry->status->pr_sighold & ~frame->blocked_before & FAULT_SIGNALS;
	uint64_t possible = trap_signals(inquiry->dump, gregs);
	int last = (int)inquiry->last.number;

	if (!(gregs[REG_EFL] & EFLAGS_RESUME) ||
	    (siginfo_is_well_formed(&frame->info) && !signal_is_crash(frame->info.si_signo)))
		return 0;
	if (signal_is_crash(last) && (possible & SIGNAL_BIT(last)) &&
	    (inquiry->last.sender.is_self || (inquiry->last.code > 0 && last != SIGFPE)))
		return last;
	/* A thread that never trapped shows a division, so a handler's own mask must not tell. */
	if (gregs[REG_TRAPNO] == TRAP_DIVIDE && blocked != possible)
		return 0;
	possible &= blocked;
	return __builtin_popcountll(possible) == 1 ? __builtin_ffsll((long long)possible) : 0;
}

/* False if the frame is not that of a crash's signal. */
static bool frame_get_fault(const struct inquiry *inquiry, const struct signal_frame *frame,
			    struct signal_event *ret)
{
	const greg_t *gregs = frame->context.gregs;
	greg_t trap = gregs[REG_TRAPNO];
	siginfo_t info = frame->info;

	if (!frame_has_info(frame)) {
		bool has_no_address = trap == TRAP_PROTECTION || trap == TRAP_STACK_SEGMENT;

		info = (siginfo_t){ .si_signo = frame_infer_signal(inquiry, frame),
				    .si_code =
					    has_no_address ? SI_KERNEL : SIGNAL_CODE_SOME_FAULT };
		info.si_addr = (void *)gregs[trap == TRAP_PAGE ? REG_CR2 : REG_RIP];
	}
	if (!info.si_signo)
		return false;
	*ret = (struct signal_event){ .is_page_fault = trap == TRAP_PAGE,
				      .page_fault_error = gregs[REG_ERR] };
	signal_event_set_info(ret, &info, inquiry->dump->process.pr_pid);
	signal_frame_get_regs(frame, ret->regs);
	return true;
}

typedef bool frame_test(const struct inquiry *inquiry, const struct signal_frame *frame,
			struct signal_event *ret);

/* The handler raised its own signal, which was blocked, and so got it only as it returned. */
static bool frame_has_returned(const struct inquiry *inquiry, const struct signal_frame *frame,
			       struct signal_event *ret)
{
	return frame_get_fault(inquiry, frame, ret) &&
	       memcmp(ret->regs, inquiry->last.regs, sizeof(ret->regs)) == 0;
}

/*
 * The handler returned into a function that seems called by the faulting instruction. The frame has
 * that function's registers, and its argument is where the runtime has kept the fault's.
 */
static bool frame_has_forged(const struct inquiry *inquiry, const struct signal_frame *frame,
			     struct signal_event *ret)
{
	struct rec_thread thread = inquiry->thread->record;
	uint64_t sp = frame->context.gregs[REG_RSP];
	struct step step = { .memory = inquiry->scene->memory };

	if (sp < thread.stack_start || sp >= thread.stack_top ||
	    !frame_get_fault(inquiry, frame, ret) ||
	    !step_read(&step, sp, &step.regs.value[DWARF_IP]))
		return false;
	step.regs.value[DWARF_SP] = sp + WORD_SIZE;
	thread.fault_ip = step.regs.value[DWARF_IP];
	inquiry->scene->runtime->ops->repair(&thread, ret->regs[DWARF_DI], &step);
	memcpy(ret->regs, step.regs.value, sizeof(ret->regs));
	return step.interrupted;
}

/* The handler went on elsewhere, where it noted the fault's address and frame pointer. */
static bool frame_has_diverted(const struct inquiry *inquiry, const struct signal_frame *frame,
			       struct signal_event *ret)
{
	return frame_get_fault(inquiry, frame, ret) &&
	       ret->regs[DWARF_IP] == inquiry->diverted.ip &&
	       ret->regs[DWARF_BP] == inquiry->diverted.bp;
}

static bool inquiry_find_diversion(struct inquiry *inquiry)
{
	cleanup(walk_deinit) struct walk walk = { 0 };
	struct signal_frame frame;

	scene_walk(inquiry->scene, inquiry->thread, inquiry->thread->record.regs, &walk);
	for (size_t i = 1; i < walk.frames.count; i++) {
		const struct frame *callee = &walk.frames.items[i - 1];

		if (callee->signal_frame && !signal_frame_read(inquiry->dump, callee->sp, &frame)) {
			inquiry->diverted = callee[1];
			return true;
		}
	}
	return false;
}

/* Nothing in a core says where an alternate stack is. Small segments come first, and heaps last. */
static bool inquiry_search(struct inquiry *inquiry, frame_test *test, struct signal_event *ret)
{
	uint64_t budget = SEARCH_BYTES_MAX;
	struct signal_frame *frame = &inquiry->left_frame;

	for (uint64_t least = 0, most = 1 << 18; least < budget; least = most, most *= 4) {
		vec_foreach(segment, &inquiry->dump->segments) {
			if (!(segment->flags & PF_W) || segment->held <= least ||
			    segment->held > most || segment->held > budget)
				continue;
			budget -= segment->held;
			for (uint64_t at = segment->start;
			     signal_frame_next(inquiry->dump, &at, segment->end, frame);)
				if (test(inquiry, frame, ret))
					return true;
		}
	}
	return false;
}

/* Finds the last fault of the signalled thread, if its handler has returned to no good. */
static void inquiry_find_left_fault(struct inquiry *inquiry)
{
	const struct runtime *runtime = inquiry->scene->runtime;
	struct rec_thread *thread = &inquiry->thread->record;
	frame_test *test = runtime && runtime->ops->repair ? frame_has_forged : NULL;
	struct signal_event fault;

	if (runtime && runtime->ops->diverts_faults && inquiry_find_diversion(inquiry))
		test = frame_has_diverted;
	else if (inquiry->last.sender.is_self && signal_is_crash((int)inquiry->last.number) &&
		 thread->syscall < 0)
		test = frame_has_returned;
	if (!test || !inquiry_search(inquiry, test, &fault))
		return;
	inquiry->left = fault;
	thread->fault_ip = fault.regs[DWARF_IP];
	thread->fault_sp = fault.regs[DWARF_SP];
	if (test == frame_has_diverted)
		core_thread_move_stack(thread, inquiry->dump, thread->fault_sp);
}

/*
 * Whether the stack passes the fault that was left behind. The walk stops short of a forged call
 * that it takes for a corrupt one, in the function that the handler returned to.
 */
static bool walk_meets_left_fault(const struct inquiry *inquiry, const struct walk *walk,
				  const struct frame *place)
{
	const __u64 *regs = inquiry->left.regs;
	const greg_t *resumed = inquiry->left_frame.context.gregs;
	bool is_last = place + 1 == walk->frames.items + walk->frames.count || place[1].gap;

	if (!inquiry->left.time_ns)
		return false;
	return (place->ip == regs[DWARF_IP] && place->sp == regs[DWARF_SP]) ||
	       (is_last && resumed[REG_RSP] - place->sp < FORGED_FUNCTION_MAX);
}

/* Whether the thread was interrupted at that frame by a crash's signal. */
static bool inquiry_get_fault(const struct inquiry *inquiry, const struct walk *walk,
			      const struct frame *place, struct signal_event *ret)
{
	struct signal_frame frame;

	if (place > walk->frames.items && place[-1].signal_frame &&
	    signal_frame_read(inquiry->dump, place[-1].sp, &frame))
		return frame_get_fault(inquiry, &frame, ret);
	if (!walk_meets_left_fault(inquiry, walk, place))
		return false;
	*ret = inquiry->left;
	return true;
}

static bool frame_is_of_program(struct runtime *runtime, const struct frame *frame)
{
	uint64_t address = frame_address(frame);

	return runtime && runtime->ops->owns(runtime, address) &&
	       !(runtime->ops->dispatches && runtime->ops->dispatches(runtime, address));
}

/*
 * Takes the outermost fault of a thread. Managed code runs on top of a fault only if that has
 * become an exception, so the search ends there.
 */
static bool inquiry_try_thread(struct inquiry *inquiry, const struct elf_prstatus *status)
{
	struct capture *capture = inquiry->scene->input->capture;
	struct runtime *runtime = inquiry->scene->runtime;
	cleanup(walk_deinit) struct walk walk = { 0 };
	bool found = false;

	inquiry->status = status;
	inquiry->thread = capture_find_thread(capture, status->pr_pid);
	if (status == inquiry->dump->threads.items)
		inquiry_find_left_fault(inquiry);
	scene_walk(inquiry->scene, inquiry->thread, inquiry->thread->record.regs, &walk);
	vec_foreach(frame, &walk.frames) {
		if (frame->gap)
			break;
		found |= inquiry_get_fault(inquiry, &walk, frame, &capture->death.signal);
		if (!frame->interrupted && frame_is_of_program(runtime, frame))
			break;
	}
	if (found)
		capture->death.crashed_tid = status->pr_pid;
	return found;
}

/* If a forged call's function faults too, its signal frame replaces the first fault's. */
static bool inquiry_is_within_forged_call(const struct inquiry *inquiry,
					  const struct signal_event *fault)
{
	uint64_t entry = inquiry->left_frame.context.gregs[REG_RIP];
	struct runtime *runtime = inquiry->scene->runtime;
	cleanup(walk_deinit) struct walk walk = { 0 };

	if (!runtime || !inquiry->left.time_ns || entry == inquiry->left.regs[DWARF_IP] ||
	    memcmp(fault->regs, inquiry->left.regs, sizeof(fault->regs)) != 0)
		return false;
	scene_walk(inquiry->scene, inquiry->thread, fault->regs, &walk);
	vec_foreach(frame, &walk.frames) {
		if (frame->gap || runtime->ops->owns(runtime, frame_address(frame)))
			return false;
		if (frame->ip - entry < FORGED_FUNCTION_MAX)
			return true;
	}
	return false;
}

/* Looks for an earlier fault than the outermost that has a signal frame. */
static enum first_fault inquiry_look_further(const struct inquiry *inquiry, struct rec_death *death)
{
	const struct captured_thread *thread =
		capture_find_thread(inquiry->scene->input->capture, death->crashed_tid);
	struct signal_event first = { .time_ns = CORE_TIME_NS, .code = SIGNAL_CODE_LOST };

	if (forged_call_find(inquiry->scene, thread, death->signal.regs, first.regs)) {
		death->signal = first;
		return FIRST_FAULT_PLACE_ONLY;
	}
	return inquiry_is_within_forged_call(inquiry, &death->signal) ? FIRST_FAULT_LOST
								      : FIRST_FAULT_KNOWN;
}

enum first_fault first_fault_find(const struct dump *dump, struct scene *scene)
{
	struct rec_death *death = &scene->input->capture->death;
	struct inquiry inquiry = { .dump = dump, .scene = scene, .last = death->signal };

	if (death->trigger != DEATH_SIGNAL)
		return FIRST_FAULT_KNOWN;
	/* What a handler sends to its whole process is taken by any thread. */
	vec_foreach(status, &dump->threads)
		if (inquiry_try_thread(&inquiry, status) || !inquiry.last.sender.is_self ||
		    inquiry.last.code != SI_USER)
			break;
	return inquiry_look_further(&inquiry, death);
}
