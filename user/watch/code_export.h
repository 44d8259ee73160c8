/* Follows one process's generated code for profilers: it is the adapter's sink, and keeps count. */
#pragma once

#include "watch/attachment.h"
#include "watch/code_output.h"

struct code_export;

/* Both `attachment` and `holdings` outlive it. */
struct code_export *code_export_new(struct export_context *context, struct attachment *attachment,
				    struct holdings *holdings);

/* Closes the files. Call code_export_end_program() first. */
void code_export_free(struct code_export *export);

/*
 * Notes a held file, and the runtime if there is one by now. `time_ns` is 0 if it may always have
 * been there. Returns true if it is a new one, whose address a list of mappings has yet to tell.
 */
bool code_export_see(struct code_export *export, const struct mapping *mapping, uint64_t time_ns);

/* Looks for code if that is due, and writes all so far. Returns when to call again. */
uint64_t code_export_tend(struct code_export *export, uint64_t lost_records);

/* Writes the rest, and says how much was written and lost. The runtime is not yet destroyed. */
void code_export_end_program(struct code_export *export);
