/*
 * The stack says where a fault was, and the kernel's signal frame says what it was. A handler that
 * is still running has that frame on its stack. One that has returned, to a call that it forged or
 * to a signal that it raised, has left it behind in memory. Such a frame counts only if its
 * registers lead to just the place that the stack shows.
 */
#include "core/first_fault.h"

#include "compose/signal.h"
#include "core/records.h"
#include "core/signal_frame.h"

#define SIGNAL_BIT(number) (1ULL << ((number)-1))
#define FAULT_SIGNALS \
	(SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGBUS) | SIGNAL_BIT(SIGILL) | SIGNAL_BIT(SIGFPE))
#define EFLAGS_RESUME (1 << 16) /* the processor sets it when an instruction faults */

#define FORGED_FRAME_MAX 4096
#define SEARCH_BYTES_MAX (4ULL << 30)
#define SEARCHES_MAX 2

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
	unsigned searches;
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

/* Whether the frame's siginfo is of a crash, and agrees with the rest of the frame. */
static bool frame_has_info(const struct signal_frame *frame)
{
	const greg_t *gregs = frame->context.gregs;
	const siginfo_t *info = &frame->info;

	if (!signal_is_crash(info->si_signo) || info->si_errno)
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
 * none. It counts if its signal is the one that the handler has blocked, or has raised again.
 */
static int frame_infer_signal(const struct inquiry *inquiry, const struct signal_frame *frame)
{
	const greg_t *gregs = frame->context.gregs;
	uint64_t blocked = inquiry->status->pr_sighold & ~frame->blocked_before & FAULT_SIGNALS;
	uint64_t possible = trap_signals(inquiry->dump, gregs);

	if (!(gregs[REG_EFL] & EFLAGS_RESUME))
		return 0;
	if (inquiry->last.sender.is_self && signal_is_crash((int)inquiry->last.number) &&
	    (possible & SIGNAL_BIT(inquiry->last.number)))
		return (int)inquiry->last.number;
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

/* Whether a return from the frame resumes `place`, or enters a function that seems called there. */
static bool frame_leads_to(const struct dump *dump, const struct signal_frame *frame,
			   const struct frame *place, bool is_forged)
{
	const greg_t *gregs = frame->context.gregs;
	struct cursor top = dump_bytes(dump, gregs[REG_RSP]);
	uint64_t below = place->sp - gregs[REG_RSP];

	if ((uint64_t)gregs[REG_RBP] != place->bp)
		return false;
	if (!is_forged)
		return !below && (uint64_t)gregs[REG_RIP] == place->ip;
	return below && below <= FORGED_FRAME_MAX && cursor_u64(&top) == place->ip;
}

static bool range_find_frame(const struct dump *dump, uint64_t start, uint64_t end,
			     const struct frame *place, bool is_forged, struct signal_frame *ret)
{
	while (signal_frame_next(dump, &start, end, ret))
		if (frame_leads_to(dump, ret, place, is_forged))
			return true;
	return false;
}

/* Nothing in a core says where an alternate stack is. Small segments come first, and heaps last. */
static bool inquiry_find_left_frame(struct inquiry *inquiry, const struct frame *place,
				    bool is_forged, struct signal_frame *ret)
{
	const struct dump *dump = inquiry->dump;
	uint64_t budget = SEARCH_BYTES_MAX;

	if (inquiry->searches++ >= SEARCHES_MAX)
		return false;
	for (uint64_t least = 0, most = 1 << 18; least < budget; least = most, most *= 8) {
		vec_foreach(segment, &dump->segments) {
			if (!(segment->flags & PF_W) || segment->held <= least ||
			    segment->held > most || segment->held > budget)
				continue;
			if (range_find_frame(dump, segment->start, segment->end, place, is_forged,
					     ret))
				return true;
			budget -= segment->held;
		}
	}
	return false;
}

/* The handler has changed some registers in the frame; the runtime knows where it kept them. */
static void fault_undo_forgery(const struct inquiry *inquiry, const struct frame *place,
			       struct signal_event *fault)
{
	struct step step = { .memory = inquiry->scene->memory, .regs = regs_make(fault->regs) };

	regs_set(&step.regs, DWARF_IP, place->ip);
	regs_set(&step.regs, DWARF_SP, fault->regs[DWARF_SP] + WORD_SIZE);
	inquiry->scene->runtime->ops->repair(&inquiry->thread->record, place[-1].sp, &step);
	memcpy(fault->regs, step.regs.value, sizeof(fault->regs));
}

/* A handler that raises its own signal, which it has blocked, gets it only as it returns. */
static bool inquiry_follows_return(const struct inquiry *inquiry)
{
	const struct signal_event *last = &inquiry->last;

	return last->sender.is_self && signal_is_crash((int)last->number) &&
	       inquiry->status == inquiry->dump->threads.items &&
	       inquiry->thread->record.syscall < 0;
}

/* Whether the thread was interrupted at that frame by a crash's signal. */
static bool inquiry_get_fault(struct inquiry *inquiry, const struct walk *walk, size_t index,
			      struct signal_event *ret)
{
	const struct frame *place = &walk->frames.items[index];
	const struct runtime *runtime = inquiry->scene->runtime;
	struct signal_frame frame;

	if (index == 0)
		return inquiry_follows_return(inquiry) &&
		       inquiry_find_left_frame(inquiry, place, false, &frame) &&
		       frame_get_fault(inquiry, &frame, ret);
	if (place[-1].signal_frame)
		return signal_frame_read(inquiry->dump, place[-1].sp, &frame) &&
		       frame_get_fault(inquiry, &frame, ret);
	if (!runtime || !runtime->ops->repair ||
	    !inquiry_find_left_frame(inquiry, place, true, &frame) ||
	    !frame_get_fault(inquiry, &frame, ret))
		return false;
	fault_undo_forgery(inquiry, place, ret);
	return true;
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
	scene_walk(inquiry->scene, inquiry->thread, inquiry->thread->record.regs, &walk);
	vec_foreach(frame, &walk.frames) {
		if (frame->gap || (!frame->interrupted && runtime &&
				   runtime->ops->owns(runtime, frame_address(frame))))
			break;
		if (frame->interrupted &&
		    inquiry_get_fault(inquiry, &walk, frame - walk.frames.items,
				      &capture->death.signal))
			found = true;
	}
	if (found)
		capture->death.crashed_tid = status->pr_pid;
	return found;
}

void first_fault_find(const struct dump *dump, struct scene *scene)
{
	const struct rec_death *death = &scene->input->capture->death;
	struct inquiry inquiry = { .dump = dump, .scene = scene, .last = death->signal };

	if (death->trigger != DEATH_SIGNAL)
		return;
	/* What a handler sends to its whole process is taken by any thread. */
	vec_foreach(status, &dump->threads)
		if (inquiry_try_thread(&inquiry, status) || !inquiry.last.sender.is_self ||
		    inquiry.last.code != SI_USER)
			return;
}
