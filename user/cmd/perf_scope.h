/* The running processes that `perf record` will sample, going by its options. */
#pragma once

#include "kernel/proc.h"
#include "perf/arguments.h"

/* Logs its failure; -EINVAL is a usage error. */
int perf_scope_list(const struct record_arguments *arguments, pid_list *pids);
