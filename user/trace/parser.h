/* What the parts of the option parser share: pieces of the text, and errors that mark a place. */
#pragma once

#include <stdio.h>

#include "base/bytes.h"
#include "trace/settings.h"

struct span {
	const char *at;
	size_t size;
};

/* All of it is malloc'ed. A zeroed one is no problem. */
struct trace_problem {
	char *message;
	char *place; /* two lines for a terminal: the text, and a mark under it; or NULL */
};

void trace_problem_deinit(struct trace_problem *problem);

/* Logs it, after `origin` and a colon. */
void trace_problem_print(const struct trace_problem *problem, const char *origin);

struct parser {
	struct trace_settings *settings;
	struct trace_problem *problem;
	const char *line;
	const char *file; /* and the line's number in it; or NULL */
	unsigned line_number;

	int dir_fd;		/* where a properties file is looked for */
	bool is_running;	/* the options are for a watcher that has started */
	bool has_hook;		/* and that one has the hook library */
	struct bytes *expanded; /* if given, it gets each option and a NUL, with files read in */
};

/* Sets the problem, and returns false. */
bool parser_fail(struct parser *parser, struct span span, const char *format, ...)
	__attribute__((format(printf, 3, 4)));

struct span span_trim(struct span span);
bool span_is(struct span span, const char *word);

/* These remove what they find. */
bool span_take_prefix(struct span *span, const char *prefix);
bool span_take_suffix(struct span *span, const char *suffix);

/* Without the braces around all of it, if it has them. */
struct span span_unbrace(struct span span);

/* Takes the next item of a list, up to a comma outside braces. False after the last. */
bool span_next(struct span *list, struct span *ret);

/* Splits "name{inner}". False if it has no such form. Parentheses may stand for the braces. */
bool span_split_call(struct span span, struct span *ret_name, struct span *ret_inner);

/* A copy for the length of a statement. One that is too long is cut, and matches no word. */
struct word {
	char text[64];
};

struct word span_word(struct span span);

/* Fails unless the span is a number in that range. `what` is its name in the message. */
bool parser_number(struct parser *parser, struct span span, const char *what, uint32_t min,
		   uint32_t max, uint32_t *ret);
