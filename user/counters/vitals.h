/* The key figures of a process (enum vital), and the samples of them that a report keeps. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/shared.h"
#include "base/vec.h"

static inline bool vitals_have(const struct vitals *vitals, enum vital vital)
{
	return vitals->known >> vital & 1;
}

static inline void vitals_set(struct vitals *vitals, enum vital vital, int64_t value)
{
	vitals->known |= UINT64_C(1) << vital;
	vitals->value[vital] = value;
}

/* A runtime's counters of its heap are 0 until it first sets them. No heap is ever empty. */
static inline void vitals_drop_unset(struct vitals *vitals)
{
	for (enum vital vital = VITAL_HEAP_USED; vital <= VITAL_HEAP_COMMITTED; vital++)
		if (!vitals->value[vital])
			vitals->known &= ~(UINT64_C(1) << vital);
}

/* Its key in JSON. */
const char *vital_name(enum vital vital);

/* The object has no time if `time_ns` is 0. */
json_t *vitals_to_json(const struct vitals *vitals);

/* Oldest first. */
typedef VEC(struct vitals) vitals_list;

#define VITALS_TRAIL_NS (60 * NS_PER_S)

/* Keeps the last 12 hours, and thins them out evenly. */
void vitals_trend_add(vitals_list *trend, const struct vitals *vitals);

/* Keeps the last minute: the last few samples all, and of the others two a second. */
void vitals_trail_add(vitals_list *trail, const struct vitals *vitals);
