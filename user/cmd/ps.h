/* The listing of `jitscope ps`, which `watch --dry-run` shares. */
#pragma once

#include "watch/watcher.h"

/* Lists the runtimes that are in scope now, and what a watcher would do with each. Logs. */
int ps_print_plan(const struct scope *scope, const struct watch_options *options);
