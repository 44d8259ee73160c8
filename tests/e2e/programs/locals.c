/* Prints where each of its threads has its stack and its thread-local variables, and waits. */
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

#define THREADS 3

static __thread int initialised = 1;
static __thread _Alignas(256) char zeroed[5000];
static pthread_barrier_t printed;

static void print_places(void)
{
	char on_stack = 0;

	dprintf(STDOUT_FILENO, "thread %d stack %p locals %p %p %p %p\n", gettid(), &on_stack,
		(void *)&initialised, zeroed, &zeroed[sizeof(zeroed) - 1], (void *)&errno);
	pthread_barrier_wait(&printed);
}

static void *thread_main(void *unused)
{
	print_places();
	pause();
	return unused;
}

int main(void)
{
	pthread_t thread;
	char byte;

	pthread_barrier_init(&printed, NULL, THREADS);
	for (int i = 1; i < THREADS; i++)
		pthread_create(&thread, NULL, thread_main, NULL);
	print_places();
	dprintf(STDOUT_FILENO, "ready %d\n", getpid());
	return read(STDIN_FILENO, &byte, 1) < 0;
}
