/* Runs the program of --on-crash for each report, a few at a time and each for a limited time. */
#pragma once

#include <stdint.h>

struct hook_options {
	const char *program; /* NULL for none */
	uint64_t timeout_ns;
	uint32_t jobs;
};

struct crash_hook;

struct crash_hook *crash_hook_new(const struct hook_options *options);

/* Gives those that run and wait one more time limit in all. It accepts NULL. */
void crash_hook_free(struct crash_hook *hook);

/* Never waits. `pid` is that of the process that crashed. Each failure is logged. */
void crash_hook_post(struct crash_hook *hook, uint32_t pid, const char *path);
