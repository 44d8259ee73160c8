/* What the commands' option parsers share. They use getopt_long with opterr off and ':' first. */
#pragma once

#include "kernel/proc.h"

/* Prints the message and a pointer to `jitscope COMMAND --help`; returns -EINVAL. */
int usage_error(const char *command, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Reports getopt_long's ':' or '?' as a usage error. */
int usage_bad_option(const char *command, int option, char **argv);

/* Likewise, an operand of a command that takes none, but has -p. */
int usage_stray_pid(const char *command, const char *operand);

/* Appends each pid of a list once. Anything else is a usage error, and is logged. */
int parse_pids(const char *command, const char *list, pid_list *pids);

/* The value of a --format that has these two forms. Anything else is a usage error. */
int parse_text_or_json(const char *command, const char *word, bool *ret_is_json);

/* The values of --since and --until, or NULL. */
struct period_words {
	const char *since, *until;
};

/* Likewise. A result is left as it is if its flag was not given. */
int parse_period(const char *command, struct period_words words, uint64_t *since_ns,
		 uint64_t *until_ns);

/* Likewise, the value of a --service, and that of a --redact, which is added to `kinds`. */
int parse_service(const char *command, const char *word, const char **ret);
int parse_redaction(const char *command, const char *list, unsigned *kinds);

/* Both log a failure to write to stdout. */
int flush_output(void);
int print_help(const char *text);
