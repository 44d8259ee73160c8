/* A trace as text or as JSON Lines. The events must be in order. */
#pragma once

#include <stdio.h>

#include "trace/reader.h"

/* It starts with the header and the processes, on lines that begin with #. */
void trace_print_text(FILE *out, const struct trace *trace);
void trace_print_json(FILE *out, const struct trace *trace);

/* Logs how many events each process lost on the way to the trace. */
void trace_tell_losses(const struct trace *trace);
