/* Finds running processes by what --service names. */
#pragma once

#include "board/board.h"
#include "scope/scope.h"

/* A NULL pattern matches any. */
bool service_has_entry(const char *pattern, const struct board_entry *entry);

/* Keeps those of `pids` that match. With none, it finds the host's runtimes that do. Logs its
 * failure. */
int service_select(const char *pattern, pid_list *pids);
