/* Tracepoint specifications, such as `all{level1}`, `!gc` or `thread.0-1`. */
#pragma once

#include "trace/parser.h"

/* One item with no `!`. If `is_negated`, a level means those above it. */
bool parse_points(struct parser *parser, struct span item, bool is_negated, uint32_t *ret);

/* Turns the `destinations` on for each item of the list, or off from its first `!` on. */
bool parse_selection(struct parser *parser, struct span list, unsigned destinations);

/* Turns all destinations off for the list. */
bool parse_none(struct parser *parser, struct span list);
