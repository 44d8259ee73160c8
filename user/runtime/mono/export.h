/* Mono's code for a sink, with its lines and unwind rules. */
#pragma once

#include "runtime/code_sink.h"
#include "runtime/mono/code.h"

/* A zeroed one is ready. */
struct mono_export {
	size_t files_with_code; /* how many of the sink's have been looked at */
	uint64_t patience_ns;	/* until when a scan waits for files; 0 before it first has */
	bool is_waiting;	/* a scan has left a method for later */
};

/*
 * A scan of memory can be ahead of the news of an assembly's file, which has the lines. Returns
 * true if the method should be left to a later scan. Some assemblies have no file, so the wait is
 * short.
 */
bool mono_export_awaits_file(struct mono_export *export, struct code_sink *sink,
			     const struct mono_code *code);

/* `origin` has the kind, the time and the thread. `memory` holds the code. */
void mono_export_code(struct code_sink *sink, const struct mono_code *code,
		      struct code_record origin, struct memory *memory);

/* Gives the methods of each AOT image that is new among the sink's files. */
void mono_export_images(struct mono_export *export, struct code_sink *sink);
