/* Runs steps (see steps.h) under a SIGSEGV handler with SA_SIGINFO, as a runtime's is. */
#include <signal.h>

#include "steps.h"

static const char *handler_steps[2];
static int depth;

static void on_fault(int number, siginfo_t *info, void *context)
{
	(void)number, (void)info, (void)context;
	run_step(handler_steps[depth++]);
}

/* The arguments are the steps of the handler, of its nested run, and of the program. */
int main(int argc, char **argv)
{
	struct sigaction action = { .sa_sigaction = on_fault, .sa_flags = SA_SIGINFO | SA_NODEFER };

	if (argc != 4)
		return 2;
	handler_steps[0] = argv[1];
	handler_steps[1] = argv[2];
	sigaction(SIGSEGV, &action, NULL);
	run_step(argv[3]);
	return 0;
}
