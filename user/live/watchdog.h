/*
 * Ends the program if its thread stalls. Reading a process waits for that process's memory lock
 * and its page faults, and no signal but a fatal one cuts such a wait short.
 */
#pragma once

#include "base/alloc.h"

/* A format for last words. It takes the pid, the limit, and the pid again. */
#define WATCHDOG_WORDS                                                                           \
	"cannot read process %u: its memory has been locked, or waiting to be paged in, for %d " \
	"s; "                                                                                    \
	"/proc/%u/task/*/stack may show why"

struct watchdog;

/* Logs `last_words`, which must outlive it, and exits with status 1 unless fed every `limit_s`. */
struct watchdog *watchdog_new(unsigned limit_s, const char *last_words);
void watchdog_free(struct watchdog *watchdog);
DEFINE_CLEANUP(struct watchdog *, watchdog_free)

void watchdog_feed(struct watchdog *watchdog);

/* Until it is next fed, any wait is in order. */
void watchdog_rest(struct watchdog *watchdog);
