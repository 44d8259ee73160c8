/* The values of `methods=` and `trigger=`. */
#pragma once

#include "trace/parser.h"

bool parse_methods(struct parser *parser, struct span list);
bool parse_triggers(struct parser *parser, struct span list);

/* Whether it starts like a clause of `trigger=`. */
bool span_is_clause(struct span span);
