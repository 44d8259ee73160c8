/* The options that say which processes a command is about. */
#pragma once

#include "scope/scope.h"

enum scope_option {
	OPTION_PID = 'p',
	OPTION_CHILDREN = 512,
	OPTION_CGROUP,
	OPTION_ALL,
};

/* clang-format off */
#define SCOPE_OPTIONS \
	{ "pid", required_argument, NULL, OPTION_PID }, \
	{ "children", no_argument, NULL, OPTION_CHILDREN }, \
	{ "cgroup", required_argument, NULL, OPTION_CGROUP }, \
	{ "all", no_argument, NULL, OPTION_ALL }
/* clang-format on */

static inline bool option_is_of_scope(int option)
{
	return option == OPTION_PID || (option >= OPTION_CHILDREN && option <= OPTION_ALL);
}

/* In both, a usage error is logged. */
int scope_parse(const char *command, int option, const char *value, struct scope *scope);

/* Call it after the last option. `operand` is the first word that is none, or NULL. */
int scope_check(const char *command, const struct scope *scope, const char *operand);
