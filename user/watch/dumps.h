/* The trigger actions that write a file. Each logs where that is, or why there is none. */
#pragma once

#include <stdint.h>

struct subject;

struct dump_order {
	unsigned number; /* among the process's dumps of that kind, from 1 */
	uint32_t tid;
	const char *place; /* of the hit, in words */
};

void dump_snap(struct subject *subject, const struct dump_order *order);
void dump_core(struct subject *subject, const struct dump_order *order);
void dump_heap(struct subject *subject, const struct dump_order *order);
