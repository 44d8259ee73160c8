/* A command's flags, and the lines of the config file that they name. A flag wins over a line. */
#pragma once

#include <getopt.h>
#include <stdbool.h>

#include "base/vec.h"

struct setting {
	int option;
	const char *value; /* NULL for a switch */
	unsigned line;	   /* 0 for a flag */
};

/* A zeroed one is empty. */
struct settings {
	VEC(struct setting) list;
	const char *path; /* of the file, or NULL */
	char *text;	  /* which the file's values point into */
};

struct syntax {
	const char *command;
	const char *letters; /* as getopt_long() takes them */
	const struct option *options;
	int config;	      /* the option that names the file */
	const int *flag_only; /* both lists end with 0 */
	const int *rivals;    /* a flag for any of these wins over the lines for all of them */
};

/* Leaves `optind` at the first operand. A usage error is logged. */
int settings_read_flags(const struct syntax *syntax, int argc, char **argv, struct settings *ret);

/* The same flags, with the file as it is now. Logs its failure. */
int settings_read_file(const struct syntax *syntax, const struct settings *flags,
		       struct settings *ret);

/* Adds the lines of `text`, which it cuts up, unless a flag wins. Logs the first that is bad. */
int settings_add_lines(const struct syntax *syntax, char *text, struct settings *settings);

void settings_deinit(struct settings *settings);

bool settings_have(const struct settings *settings, int option);

/* Whether both give that option the same values, in the same order. */
bool settings_agree(const struct settings *a, const struct settings *b, int option);

/* Stops at the first failure. What `apply` logs about a line of the file names that line. */
int settings_apply(const struct settings *settings,
		   int (*apply)(void *context, int option, const char *value), void *context);
