/* A trace in Chrome's JSON format, which Perfetto opens. */
#pragma once

#include <stdio.h>

#include "trace/reader.h"

/* The events must be in order. */
void trace_print_chrome(FILE *out, const struct trace *trace);
