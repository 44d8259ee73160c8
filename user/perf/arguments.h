/*
 * Reads what jitscope must know from the arguments of `perf record`. Which options take a value,
 * and so where the command starts, is learnt from the installed perf's own help.
 */
#pragma once

#include <stdbool.h>

#include "base/vec.h"

typedef VEC(char *) word_list;

/* The texts point into the arguments; each is NULL unless given. */
struct record_arguments {
	word_list for_perf; /* all but jitscope's own */
	const char *output, *clock, *pids, *tids, *user;
	const char *dump_dir, *dump_limit;
	const char *unsupported; /* an option with which perf writes several files */
	bool is_system_wide, has_command, skips_cache, skips_time, wants_help;
};

/* `argv[0]` is skipped. `help` is what `perf record -h` prints, and is changed. */
void record_arguments_init(int argc, char **argv, char *help, struct record_arguments *ret);
void record_arguments_deinit(struct record_arguments *arguments);
