/*
 * Ways to wait and to die, built as libsteps.so with optimisation and without frame pointers.
 * Every fault here is deliberate.
 */
#include "steps.h"

#include <assert.h>
#include <dlfcn.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define OWN_FRAME __attribute__((noinline))

/* Volatile, so that the compiler cannot see the faults coming and emit traps in their place. */
static int *volatile const bad_pointer = (int *)0x10;
static volatile int zero;
static volatile int sink;

static atomic_int parked;
static atomic_int racers;
static sem_t retirement;
static pthread_t main_thread;

void run_step(const char *step)
{
	const char *equals = strchr(step, '=');
	char name[64];

	snprintf(name, sizeof(name), "%.*s", (int)strcspn(step, "="), step);
	void (*function)(const char *) = dlsym(RTLD_DEFAULT, name);
	if (!function) {
		fprintf(stderr, "no step is called %s\n", name);
		_exit(99);
	}
	function(equals ? equals + 1 : ""); /* @run-step */
}

void nothing(void)
{
}

void exit_with(const char *status)
{
	exit(atoi(status));
}

void gate(void)
{
	char byte;

	dprintf(STDOUT_FILENO, "ready %d\n", getpid());
	sink = read(STDIN_FILENO, &byte, 1); /* @gate */
}

/* The child has this process's memory until it is past the gate, and then copies its input. */
void vfork_cat(void)
{
	// NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork)
	if (!vfork()) {
		gate();
		_exit(execl("/bin/cat", "cat", NULL));
	}
	// NOLINTEND(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork)
	wait(NULL);
}

/* Outlasts the time after which a crash handler counts as hung. */
void linger(void)
{
	sleep(3);
}

void call_back(void (*callback)(void))
{
	callback(); /* @call-back */
}

/* Threads */

static pthread_t thread_start(void *(*body)(void *), const void *argument, size_t stack_bytes)
{
	pthread_attr_t attributes;
	pthread_t thread;

	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, stack_bytes);
	if (pthread_create(&thread, &attributes, body, (void *)argument)) {
		fputs("cannot start a thread\n", stderr);
		_exit(99);
	}
	pthread_attr_destroy(&attributes);
	return thread;
}

void park(void)
{
	parked++;
	for (;;)
		pause();
}

void await_parked(int count)
{
	while (parked < count)
		usleep(1000);
	parked -= count;
	usleep(20000); /* The last thread has yet to get from its count into pause(). */
}

static void *idle_thread(void *name)
{
	pthread_setname_np(pthread_self(), name);
	park(); /* @idle-thread */
	return NULL;
}

void named_thread(const char *name)
{
	thread_start(idle_thread, name, 1 << 17);
	await_parked(1);
}

void idle_threads(const char *count)
{
	for (int i = atoi(count); i > 0; i--)
		thread_start(idle_thread, "idler", 1 << 17);
	await_parked(atoi(count));
}

static void *heavy_thread(void *name)
{
	volatile char ballast[256 << 10];

	for (size_t i = 0; i < sizeof(ballast); i += 512)
		ballast[i] = 1;
	return idle_thread(name);
}

/* Each has 256 KB of stack in use. */
void heavy_threads(const char *count)
{
	for (int i = atoi(count); i > 0; i--)
		thread_start(heavy_thread, "heavy", 1 << 19);
	await_parked(atoi(count));
}

static void *step_thread(void *step)
{
	pthread_setname_np(pthread_self(), "stranger");
	run_step(step);
	return NULL;
}

void on_new_thread(const char *step)
{
	pthread_join(thread_start(step_thread, step, 1 << 23), NULL);
}

void run_off_main_thread(void *(*body)(void *), void *argument)
{
	main_thread = pthread_self();
	sem_init(&retirement, 0, 0);
	thread_start(body, argument, 1 << 23);
	while (sem_wait(&retirement))
		continue;
	pthread_exit(NULL);
}

void retire_main_thread(void)
{
	sem_post(&retirement);
	pthread_join(main_thread, NULL);
}

/* Deaths */

void die_now(void)
{
	kill(getpid(), SIGKILL);
}

/* Takes memory for ever, after a rest of so many seconds. */
void swell(const char *seconds)
{
	sleep(strtoul(seconds, NULL, 10));
	for (;;) {
		volatile char *page = mmap(NULL, 1 << 20, PROT_READ | PROT_WRITE,
					   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

		for (int at = 0; at < 1 << 20; at += 4096)
			page[at] = 1;
	}
}

void become(const char *command)
{
	char *line;

	if (asprintf(&line, "exec %s", command) > 0)
		execl("/bin/sh", "sh", "-c", line, NULL);
	exit(99);
}

void fault_read(void)
{
	sink = *bad_pointer; /* @fault-read */
}

void fault_write(void)
{
	*bad_pointer = 1; /* @fault-write */
}

void fault_execute(void)
{
	((void (*)(void))bad_pointer)(); /* @fault-execute */
}

void fault_divide(void)
{
	sink = sink / zero; /* @fault-divide */
}

void fault_illegal(void)
{
	__asm__ volatile("ud2"); /* @fault-illegal */
}

void fault_bus(void)
{
	const int *past_end = mmap(NULL, 4096, PROT_READ, MAP_SHARED, memfd_create("empty", 0), 0);

	sink = *past_end; /* @fault-bus */
}

/* The vDSO serves a coarse clock itself, whatever the machine's clock source is. */
void fault_in_vdso(void)
{
	clock_gettime(CLOCK_MONOTONIC_COARSE, (struct timespec *)bad_pointer); /* @fault-in-vdso */
}

void call_abort(void)
{
	abort(); /* @call-abort */
}

void fail_assert(void)
{
	assert(zero == 42); /* @fail-assert */
}

/* The first two callers fault at the same moment. */
void race_to_fault(void)
{
	racers++;
	while (racers < 2)
		continue;
	fault_write();
}

void fault_twice_at_once(void)
{
	thread_start(step_thread, "race_to_fault", 1 << 20);
	race_to_fault();
}

static inline __attribute__((always_inline)) void parse_cell(int value)
{
	sink = value;
	*bad_pointer = value; /* @parse-cell */
}

/* Static, so that only a debug file can name it in a stripped library. */
static OWN_FRAME void parse_row(void)
{
	parse_cell(zero + 1); /* @parse-row */
}

void fault_inlined(void)
{
	parse_row(); /* @fault-inlined */
}

/* Overwrites its own return address and its callers' frames. */
void fault_with_corrupt_stack(void)
{
	memset(__builtin_frame_address(0), 0x41, 128);
	fault_write();
}

/* Deep stacks */

static OWN_FRAME void descend(long depth, size_t frame_bytes)
{
	volatile unsigned char ballast[frame_bytes];

	ballast[0] = 1;
	if (depth == 1)
		fault_write();
	else
		descend(depth - 1, frame_bytes); /* @descend */
	sink = ballast[0];
}

void fault_at_depth(const char *depth)
{
	descend(atol(depth), 64);
}

void fault_under_4_megabytes(void)
{
	descend(1024, 4096);
}

void overflow(void)
{
	descend(-1, 64);
}
