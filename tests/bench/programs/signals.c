/* For each line "faults COUNT" or "signals COUNT", handles so many, and prints the nanoseconds. */
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

static sigjmp_buf past_fault;

static void on_signal(int number)
{
	if (number == SIGSEGV)
		siglongjmp(past_fault, 1);
}

static void fault(volatile char *guard)
{
	if (!sigsetjmp(past_fault, 1))
		*guard = 1;
}

static long now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000L + now.tv_nsec;
}

int main(void)
{
	const struct sigaction action = { .sa_handler = on_signal };
	char *guard = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	char line[64];

	sigaction(SIGSEGV, &action, NULL);
	sigaction(SIGUSR1, &action, NULL);
	setlinebuf(stdout);
	puts("started");
	while (fgets(line, sizeof(line), stdin)) {
		long began_ns = now_ns();

		for (long left = strtol(line + strcspn(line, " "), NULL, 10); left > 0; left--) {
			if (*line == 'f')
				fault(guard);
			else
				raise(SIGUSR1);
		}
		printf("%ld\n", now_ns() - began_ns);
	}
	return 0;
}
