/*
 * All source lines of one assembly, as a flat table. A sandboxed child makes it, so that a watcher
 * can name the lines of each new method and yet parse neither the assembly nor its symbol file.
 */
#pragma once

#include "base/file.h"
#include "runtime/code_sink.h"

struct source_lines {
	struct file_view view;
	const char *mvid;
	const char *
		problem; /* why a symbol file that is there cannot be used, or all of it; or NULL */
	bool has_symbols;
	struct {
		const struct line_change *items;
		size_t count;
	} changes;
};

/* `file` is an index of the sink's. False if it is no assembly. With no `room`, it has no lines. */
bool source_lines_init(const struct code_sink *sink, size_t file, bool room,
		       struct source_lines *ret);
void source_lines_deinit(struct source_lines *lines);

/* Returns the file, which stays the table's; or NULL. */
const char *source_lines_find(const struct source_lines *lines, uint32_t token, uint32_t il_offset,
			      uint32_t *ret_line);
