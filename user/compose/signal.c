#include "compose/signal.h"

#include <signal.h>

#include "arch/regs.h"
#include "base/json.h"
#include "base/signals.h"
#include "compose/scene.h"

/* The kernel's gap below a stack, which a large frame may jump into. */
#define STACK_GUARD_BYTES (1 << 20)

#define CODE(signal, code)          \
	{                           \
		signal, code, #code \
	}

static const struct {
	int signal; /* 0 for any */
	int code;
	const char *name;
} codes[] = {
	CODE(0, SI_USER),
	CODE(0, SI_KERNEL),
	CODE(0, SI_QUEUE),
	CODE(0, SI_TIMER),
	CODE(0, SI_TKILL),
	CODE(SIGSEGV, SEGV_MAPERR),
	CODE(SIGSEGV, SEGV_ACCERR),
	CODE(SIGSEGV, SEGV_PKUERR),
	CODE(SIGBUS, BUS_ADRALN),
	CODE(SIGBUS, BUS_ADRERR),
	CODE(SIGBUS, BUS_OBJERR),
	CODE(SIGBUS, BUS_MCEERR_AR),
	CODE(SIGBUS, BUS_MCEERR_AO),
	CODE(SIGILL, ILL_ILLOPC),
	CODE(SIGILL, ILL_ILLOPN),
	CODE(SIGILL, ILL_PRVOPC),
	CODE(SIGFPE, FPE_INTDIV),
	CODE(SIGFPE, FPE_INTOVF),
	CODE(SIGFPE, FPE_FLTDIV),
	CODE(SIGFPE, FPE_FLTOVF),
	CODE(SIGFPE, FPE_FLTUND),
	CODE(SIGFPE, FPE_FLTRES),
	CODE(SIGFPE, FPE_FLTINV),
	CODE(SIGTRAP, TRAP_BRKPT),
	CODE(SIGTRAP, TRAP_TRACE),
	{ SIGSYS, 1, "SYS_SECCOMP" },
};

static const char *code_name(const struct signal_event *signal)
{
	for (size_t i = 0; i < ARRAY_SIZE(codes); i++)
		if (codes[i].code == signal->code &&
		    (!codes[i].signal || codes[i].signal == (int)signal->number))
			return codes[i].name;
	return NULL;
}

/* Whether the thread's own instruction raised it. */
static bool signal_is_fault(const struct signal_event *signal)
{
	switch (signal->number) {
	case 0:
		return signal->code == SIGNAL_CODE_LOST;
	case SIGSEGV:
	case SIGBUS:
	case SIGILL:
	case SIGFPE:
	case SIGTRAP:
	case SIGSYS:
		return signal->code > 0;
	default:
		return false;
	}
}

/* An access in the current frame that falls just off the end of the thread's stack. */
static bool signal_is_overflow(const struct signal_event *signal, const struct rec_thread *thread)
{
	uint64_t address = signal->address;

	return signal->number == SIGSEGV && thread && thread->stack_start &&
	       address + RED_ZONE + WORD_SIZE >= signal->regs[DWARF_SP] &&
	       address < thread->stack_start && address + STACK_GUARD_BYTES >= thread->stack_start;
}

static const char *access_name(uint32_t page_fault_error)
{
	if (page_fault_error & PAGE_FAULT_FETCH)
		return "execute";
	return page_fault_error & PAGE_FAULT_WRITE ? "write" : "read";
}

static void describe_fault(const struct signal_event *signal, const struct rec_thread *thread,
			   json_t *cause)
{
	json_set_text(cause, "kind", "fault");
	/* For a non-canonical address, the processor does not tell which. */
	if (signal->code == SI_KERNEL || signal->code == SIGNAL_CODE_LOST)
		return;
	json_set_hex(cause, "address", signal->address);
	if (signal->number != SIGSEGV && signal->number != SIGBUS)
		return;
	if (signal->is_page_fault)
		json_set_text(cause, "access", access_name(signal->page_fault_error));
	if (!(signal->page_fault_error & PAGE_FAULT_FETCH) && signal_is_overflow(signal, thread))
		json_set_text(cause, "kind", "stack-overflow");
}

static void describe_sender(const struct signal_sender *sender, json_t *cause)
{
	json_t *json = json_ensure_object(cause, "sender");

	if (sender->pid)
		json_set_int(json, "pid", sender->pid);
	json_set_comm(json, "name", sender->comm);
	json_set_int(json, "uid", sender->uid);
}

static void describe_signal(const struct signal_event *signal, json_t *cause)
{
	json_set_text(cause, "signal", signal_name(signal->number).text);
	json_set_text(cause, "code", code_name(signal));
}

json_t *signal_snapshot_cause(const struct signal_event *signal)
{
	json_t *cause = json_pack("{ss}", "kind", "snapshot");

	if (signal->number)
		describe_signal(signal, cause);
	if (signal->number && signal->sender.known)
		describe_sender(&signal->sender, cause);
	return cause;
}

json_t *signal_cause(const struct signal_event *signal, const struct rec_thread *thread)
{
	json_t *cause = json_pack("{ss}", "kind", "abort");

	/* A runtime can give up with no signal at all. */
	if (!signal->time_ns)
		return cause;

	if (signal->number)
		describe_signal(signal, cause);
	if (signal_is_fault(signal))
		describe_fault(signal, thread, cause);
	else if (signal->number != SIGABRT)
		json_set_text(cause, "kind", "killed");
	if (signal->sender.known && !(signal->sender.is_self && signal->number == SIGABRT))
		describe_sender(&signal->sender, cause);
	return cause;
}
