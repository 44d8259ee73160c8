/* Selects counters by name, in either letter case. */
#pragma once

#include "counters/counter.h"

typedef VEC(const char *) pattern_list;

/*
 * A pattern with *, ? or [ must match the whole name or "Section/Name"; any other may be a part of
 * either.
 */
bool pattern_matches(const char *pattern, const struct counter *counter);

/* Whether any of them matches, or there is none. */
bool patterns_select(const pattern_list *patterns, const struct counter *counter);

/* Whether it matches any counter of the set. */
bool pattern_finds(const char *pattern, const struct counter_set *set);
