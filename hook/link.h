/*
 * The hook library's tie to jitscope. It reads the plan, and reports by calling a function that
 * does nothing, on which jitscope has a probe. Without jitscope the program just runs on.
 */
#pragma once

#include "method_match.h"
#include "text.h"

#define EXPORT __attribute__((visibility("default")))
#define UNUSED __attribute__((unused))

/* Returns NULL if there is no plan. */
const struct hook_plan *link_open(void);

/* Applies the plan to a method, and tells jitscope of each rule that matches for the first time. */
struct method_match link_match(const char *class_name, const char *method);
void link_tell_untraceable(void);

/* What a thread has to wait for after a report. */
struct hold {
	uint64_t ticket;
	bool sleeps;
};

/* `depth` counts the selected methods that this one is within. */
struct hold link_report(const struct method_match *match, enum tracepoint point, unsigned depth,
			const struct text *text);

/* Returns early if jitscope ends. */
void link_wait(struct hold hold);
