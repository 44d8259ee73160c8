/* The tracepoints: their names, and what their events hold. */
#pragma once

#include <stdint.h>

#include "base/shared.h"

enum point_type {
	TYPE_EVENT = 1,
	TYPE_ENTRY = 2,
	TYPE_EXIT = 4,
	TYPE_EXCEPTION = 8,
	TYPE_MEM = 16,
};

#define POINT_TYPES 5
#define POINT_GROUPS 2
#define SELECTABLE_POINTS (POINT_BIT(POINT_COUNT) - 1 - POINT_BIT(POINT_FRAME))

struct point {
	const char *id; /* the component, a dot and the number */
	const char *name;
	unsigned level;
	unsigned types;
	const char *groups[POINT_GROUPS];
	const char *meaning;

	/* The members that they are in JSON. A value named "address" or "signal" is text there. */
	const char *values[EVENT_VALUES];
	const char *texts[2];
};

extern const struct point points[POINT_COUNT];

/* By the number of its bit. */
extern const char *const point_type_names[POINT_TYPES];

/* These return a bit for each tracepoint. Letter case does not count. */
uint32_t points_of_component(const char *name);
uint32_t points_of_group(const char *name); /* or of a type */
uint32_t points_up_to_level(unsigned level);

unsigned point_number(enum tracepoint point);

#define point_foreach(point, set)                                         \
	for (enum tracepoint point = 0; (point) < POINT_COUNT; (point)++) \
		if ((set)&POINT_BIT(point))
