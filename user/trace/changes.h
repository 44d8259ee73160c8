/* The changes that `trace set` has made. When one runs out, the others are applied again. */
#pragma once

#include "base/vec.h"
#include "trace/parser.h"

struct change {
	struct bytes options; /* each with a NUL */
	uint32_t serial;      /* the settings', before it: its triggers keep their own */
	uint64_t end_ns;
};

struct changes {
	struct trace_settings base; /* with the changes that last, up to the first that does not */
	VEC(struct change) list;
	uint32_t serial;
};

void changes_init(const struct trace_settings *settings, struct changes *ret);
void changes_deinit(struct changes *changes);

/* The settings with all changes. */
void changes_apply(const struct changes *changes, struct trace_settings *ret);

/*
 * Adds the options, which `parser` has yet to read, if they are good and the rights allow them.
 * `end_ns` may be UINT64_MAX. The parser's settings become the new ones.
 */
bool changes_add(struct changes *changes, struct parser *parser, const char *options,
		 const struct trace_rights *rights, uint64_t end_ns);

/* When the next one runs out, or UINT64_MAX. */
uint64_t changes_next_end_ns(const struct changes *changes);

/* Removes one that has run out, and returns its malloc'ed options; or NULL. */
char *changes_expire(struct changes *changes, uint64_t now_ns);
