/*
 * What --redact keeps from leaving jitscope. It is set once for the whole process, before any
 * thread starts, so that no way out can be made without it.
 */
#pragma once

#include <stdbool.h>

enum redaction {
	REDACT_ARGS = 1 << 0,
	REDACT_MESSAGES = 1 << 1,
	REDACT_PATHS = 1 << 2,
	REDACT_NAMES = 1 << 3,
	REDACT_ANY = (1 << 4) - 1,
};

/* A list such as "args,paths", or "all". Returns 0 for anything else. */
unsigned redaction_parse(const char *list);

void redaction_add(unsigned kinds);

/* Whether any of those kinds is kept back. */
bool redacts(unsigned kinds);

/* Those that are kept back and `more`, as --redact takes them; malloc'ed. */
char *redaction_list(unsigned more);

/* The name, or what stands for it wherever services must be told apart; malloc'ed. */
char *redaction_service(const char *name);

/* What may be said of a target's file. It points into `path`, or at a constant. */
const char *redaction_path(const char *path);
