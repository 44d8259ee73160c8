/* The native target: runs steps (see steps.h), and adds those that concern signal handlers. */
#include <pthread.h>
#include <semaphore.h>
#include <setjmp.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "steps.h"

#define PAGE_BYTES 4096

static sigjmp_buf recovery;
static const char *handler_step;

static void on_signal(int number)
{
	(void)number;
	run_step(handler_step); /* @on-signal */
}

static void handle(int number, const char *step)
{
	struct sigaction action = { .sa_handler = on_signal, .sa_flags = SA_ONSTACK };

	handler_step = step;
	sigaction(number, &action, NULL);
}

void use_alternate_stack(void)
{
	static char memory[1 << 16];
	stack_t stack = { .ss_sp = memory, .ss_size = sizeof(memory) };

	sigaltstack(&stack, NULL);
}

void on_sigsegv(const char *step)
{
	handle(SIGSEGV, step);
}

void in_signal_handler(const char *step)
{
	handle(SIGUSR1, step);
	raise(SIGUSR1); /* @in-signal-handler */
}

/* Ways for a SIGSEGV handler to end the process */

void raise_again(void)
{
	signal(SIGSEGV, SIG_DFL);
	raise(SIGSEGV);
}

void fault_again(void)
{
	signal(SIGSEGV, SIG_DFL);
}

void exit_at_once(void)
{
	_exit(1);
}

/* The kernel gives this signal to the main thread. */
void kill_again(void)
{
	signal(SIGSEGV, SIG_DFL);
	kill(getpid(), SIGSEGV);
	park();
}

void restart(void)
{
	execl("/proc/self/exe", "native", NULL);
}

/* Ways for one to recover */

void jump_back(void)
{
	siglongjmp(recovery, 1);
}

void recover_by_jump(void)
{
	on_sigsegv("jump_back");
	if (!sigsetjmp(recovery, 1))
		fault_write();
	signal(SIGSEGV, SIG_DFL);
}

static char *locked_page;

void unlock_page(void)
{
	mprotect(locked_page, PAGE_BYTES, PROT_READ | PROT_WRITE);
}

void unlock_page_slowly(void)
{
	run_step("linger");
	unlock_page();
}

void recover_by_mprotect(const char *step)
{
	locked_page = mmap(NULL, PAGE_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	on_sigsegv(*step ? step : "unlock_page");
	*(volatile char *)locked_page = 1;
	signal(SIGSEGV, SIG_DFL);
}

/* Runs a step with SIGSEGV blocked and far down the stack, as a handler would be. */
void like_a_handler(const char *step)
{
	char far_down[8192];
	sigset_t all;

	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, NULL);
	run_step(strncpy(far_down, step, sizeof(far_down) - 1));
}

static volatile sig_atomic_t signal_count;

static void on_counted_signal(int number)
{
	(void)number;
	signal_count++;
}

/* Exits with how often the signal came while it waited at a gate. */
void count_signal(const char *number)
{
	signal(atoi(number), on_counted_signal);
	gate();
	exit(signal_count);
}

/* Ways to take SIGTERM */

void on_sigterm(const char *step)
{
	struct sigaction action = { .sa_handler = on_signal, .sa_flags = SA_RESTART };

	handler_step = step;
	sigaction(SIGTERM, &action, NULL);
}

void ignore_sigterm(void)
{
	signal(SIGTERM, SIG_IGN);
}

static sigset_t just_sigterm;

/* In this thread, and those that it starts later. */
void block_sigterm(void)
{
	sigaddset(&just_sigterm, SIGTERM);
	pthread_sigmask(SIG_BLOCK, &just_sigterm, NULL);
}

static void *await_sigterm(void *unused)
{
	(void)unused;
	while (sigwaitinfo(&just_sigterm, NULL) < 0)
		;
	_exit(3);
}

void sigterm_thread(void)
{
	pthread_t thread;

	pthread_create(&thread, NULL, await_sigterm, NULL);
}

static volatile bool is_spinning;

static void *spin(void *unused)
{
	pthread_setname_np(pthread_self(), "spinner");
	for (is_spinning = true; is_spinning;)
		;
	return unused;
}

void spinning_thread(void)
{
	pthread_t thread;

	pthread_create(&thread, NULL, spin, NULL);
	while (!is_spinning)
		usleep(1000);
}

void die_of_timer(void)
{
	timer_t timer;

	timer_create(CLOCK_MONOTONIC, NULL, &timer);
	timer_settime(timer, 0, &(struct itimerspec){ .it_value.tv_nsec = 1000000 }, NULL);
	park();
}

static sem_t leaving;

static void start_leaving(int number)
{
	(void)number;
	sem_post(&leaving);
}

static void *leave_soon_after(void *microseconds)
{
	sem_wait(&leaving);
	sem_post(&leaving);
	usleep((size_t)microseconds);
	return NULL;
}

/* They end one by one in the milliseconds after SIGUSR1. */
void leaving_threads(const char *count)
{
	pthread_t thread;

	sem_init(&leaving, 0, 0);
	signal(SIGUSR1, start_leaving);
	for (size_t i = 0; i < strtoul(count, NULL, 10); i++)
		pthread_create(&thread, NULL, leave_soon_after, (void *)(i * 15));
}

static void *run_steps(void *steps)
{
	for (char **step = steps; *step; step++)
		run_step(*step); /* @run-steps */
	exit(0);
}

int main(int argc, char **argv)
{
	if (argc > 1 && !strcmp(argv[1], "--off-main-thread"))
		run_off_main_thread(run_steps, argv + 2);
	for (int i = 1; i < argc; i++)
		run_step(argv[i]); /* @main */
	return 0;
}
