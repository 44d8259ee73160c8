/* A native target that lives on: runs steps (see steps.h), and adds ways to be busy or stuck. */
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <ucontext.h>
#include <unistd.h>

#include "steps.h"

#define PAGE_BYTES 4096

static atomic_int spinners;
static volatile long sink;

static void *run_named(void *step)
{
	pthread_setname_np(pthread_self(), "background");
	run_step(step); /* @background */
	return NULL;
}

void in_background(const char *step)
{
	pthread_t thread;

	pthread_create(&thread, NULL, run_named, (void *)step);
}

void spin(void)
{
	spinners++;
	for (;;)
		sink++;
}

/* Each instruction of the loop is the same one, so its stack never changes. */
void spin_on_the_spot(void)
{
	spinners++;
	__asm__ volatile("1: jmp 1b");
}

void await_spinners(const char *count)
{
	while (spinners < atoi(count))
		usleep(1000);
}

void await_one_parked(void)
{
	await_parked(1);
}

/* It wakes too often to be seen asleep for long. */
void doze(void)
{
	spinners++;
	for (;;)
		usleep(1); /* @doze */
}

static void climb(long depth)
{
	if (depth)
		climb(depth - 1);
	else
		usleep(5000);
	sink++;
}

/* It sleeps at another depth each time. */
void wander(void)
{
	spinners++;
	for (long depth = 0;; depth++)
		climb(depth % 1000);
}

static void sink_down(long pages, const char *step)
{
	volatile unsigned char ballast[PAGE_BYTES];

	ballast[0] = 1;
	if (pages)
		sink_down(pages - 1, step);
	else
		run_step(step);
	sink = ballast[0];
}

void under_1_megabyte(const char *step)
{
	sink_down(256, step);
}

void under_4_megabytes(const char *step)
{
	sink_down(1024, step);
}

static _Thread_local const char *inner_step;

static void run_inner_step(int unused)
{
	(void)unused;
	run_step(inner_step);
}

void on_signal_stack(const char *step)
{
	stack_t stack = { .ss_sp = malloc(1 << 16), .ss_size = 1 << 16 };
	struct sigaction action = { .sa_handler = run_inner_step, .sa_flags = SA_ONSTACK };

	inner_step = step;
	sigaltstack(&stack, NULL);
	sigaction(SIGUSR1, &action, NULL);
	raise(SIGUSR1); /* @on-signal-stack */
}

void on_coroutine(const char *step)
{
	static char stack[1 << 16];
	ucontext_t context;

	inner_step = step;
	getcontext(&context);
	context.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) };
	makecontext(&context, (void (*)(void))run_inner_step, 1, 0);
	setcontext(&context);
}

static pthread_mutex_t locks[2] = { PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER };

/* Two threads that give it 0 and 1 wait for each other. */
void lock_both(const char *first)
{
	pthread_mutex_lock(&locks[atoi(first)]);
	spinners++;
	await_spinners("2");
	pthread_mutex_lock(&locks[!atoi(first)]); /* @second-lock */
}

static void *live_briefly(void *microseconds)
{
	usleep((uintptr_t)microseconds);
	return NULL;
}

void churn(void)
{
	pthread_t threads[16];

	spinners++;
	for (;;) {
		for (uintptr_t i = 0; i < 16; i++)
			pthread_create(&threads[i], NULL, live_briefly, (void *)(i * 20));
		for (int i = 0; i < 16; i++)
			pthread_join(threads[i], NULL);
	}
}

static void *run_steps(void *steps)
{
	for (char **step = steps; *step; step++)
		run_step(*step);
	exit(0);
}

/* The steps run on a second thread, so that retire_main_thread is one of them. */
int main(int argc, char **argv)
{
	(void)argc;
	run_off_main_thread(run_steps, argv + 1);
}
