/* What the subcommands of `jitscope trace` share. */
#pragma once

#include <stdint.h>

extern const char trace_help[];

int cmd_trace_show(int argc, char **argv);

/* The value of --watcher. Anything but a pid is a usage error, and is logged. */
int parse_watcher(const char *word, uint32_t *ret);
