/* Options in the language of OpenJ9's -Xtrace. */
#pragma once

#include "trace/parser.h"

#define TRACE_TEXT_MAX (64 << 10)

/* Applies them from left to right. After a failure, the settings hold those before it. */
bool trace_options_parse(struct parser *parser, const char *line);

extern const char trace_options_help[];
