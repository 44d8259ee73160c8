/* --trace and the pauses of --snapshot-on, as `run` and `watch` take them. */
#pragma once

#include "watch/watcher.h"

/* Applies the options after the defaults. Bad ones are logged, with their place. */
int trace_flag_parse(const char *text, struct watch_options *options);

/* Whether a word of --snapshot-on is about pauses, and then its value. */
bool snapshot_word_is_pause(const char *word);
int snapshot_pause_parse(const char *command, const char *word, struct watch_options *options);

/* Whether the settings need the hook library, if the command can load it. */
bool trace_flags_name_methods(const struct watch_options *options);

/* Call it after the last flag, for each program that is known to be in scope. */
void trace_flags_see_program(const char *program, struct watch_options *options);

/* Call it last. Refuses what cannot work, and prints what `what` asks for. */
int trace_flags_check(struct watch_options *options);

bool trace_flags_ask_help(const struct watch_options *options);
