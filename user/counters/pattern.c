#include "counters/pattern.h"

#include <fnmatch.h>
#include <string.h>

bool pattern_matches(const char *pattern, const struct counter *counter)
{
	cleanup(freep) char *full = xasprintf("%s/%s", counter->section, counter->name);

	return strcasestr(full, pattern) || fnmatch(pattern, counter->name, FNM_CASEFOLD) == 0 ||
	       fnmatch(pattern, full, FNM_CASEFOLD) == 0;
}

bool patterns_select(const pattern_list *patterns, const struct counter *counter)
{
	vec_foreach(pattern, patterns)
		if (pattern_matches(*pattern, counter))
			return true;
	return !patterns->count;
}

bool pattern_finds(const char *pattern, const struct counter_set *set)
{
	vec_foreach(counter, &set->all)
		if (pattern_matches(pattern, *counter))
			return true;
	return false;
}
