#include "runtime/code_sink.h"

#include <string.h>

void line_list_add(line_list *lines, uint32_t offset, const char *file, uint32_t line)
{
	if (lines->count && lines->items[lines->count - 1].offset == offset)
		free(lines->items[--lines->count].file);

	const struct code_line *last = lines->count ? &lines->items[lines->count - 1] : NULL;
	if (last && last->line == line && strcmp(last->file, file) == 0)
		return;

	struct code_line entry = { last ? offset : 0, line, xstrdup(file) };
	vec_push(lines, entry);
}

void line_list_deinit(line_list *lines)
{
	vec_foreach(line, lines)
		free(line->file);
	vec_deinit(lines);
}

int code_sink_open(const struct code_sink *sink, size_t file)
{
	return sink->opener.open(sink->opener.context, &sink->files.items[file].mapping);
}

/* A probe's reading may be older than a scan's. */
void code_sink_count(struct code_sink *sink, uint64_t count)
{
	sink->has_count = true;
	if (count > sink->count)
		sink->count = count;
}
