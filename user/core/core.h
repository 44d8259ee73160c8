/* A core file as the source of a report. Reading one takes no privilege. */
#pragma once

#include "live/summary.h"

struct core;

/* Binaries are sought below `sysroot`, or below / if that is NULL. Logs its failure. */
int core_open(const char *path, const char *sysroot, struct core **ret);
void core_free(struct core *core);
DEFINE_CLEANUP(struct core *, core_free)

/* It lasts as long as the core and `search`. */
struct summary_source core_source(struct core *core, const struct debug_search *search);
