#include "runtime/mono/export.h"

#include <fnmatch.h>
#include <string.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/strbuf.h"
#include "base/text.h"
#include "runtime/mono/export_image.h"
#include "runtime/mono/unwind.h"

#define SYMBOL_BYTES_MAX (512U << 20) /* for one process */
#define IMAGE_NAMES "*.@(dll|exe).so" /* as Mono looks for them */
#define NAMES_TOLD_MAX 5
#define FILE_WAIT_NS (500 * NS_PER_MS)

void mono_export_deinit(struct mono_export *export)
{
	vec_foreach(source, &export->sources)
		source_lines_deinit(&source->lines);
	vec_deinit(&export->sources);
}

struct source *mono_export_find_source(const struct mono_export *export, const char *mvid)
{
	vec_foreach(source, &export->sources)
		if (mvid && strcmp(source->lines.mvid, mvid) == 0)
			return source;
	return NULL;
}

static bool export_has_file(const struct mono_export *export, const struct code_sink *sink,
			    size_t file)
{
	vec_foreach(source, &export->sources)
		if (file_id_equal(&sink->files.items[source->file].mapping.file,
				  &sink->files.items[file].mapping.file))
			return true;
	return false;
}

static void export_find_symbols(struct mono_export *export, const struct code_sink *sink)
{
	while (export->files_with_symbols < sink->files.count) {
		struct source source = { .file = export->files_with_symbols++ };

		if (export_has_file(export, sink, source.file) ||
		    !source_lines_init(sink, source.file, export->symbol_bytes < SYMBOL_BYTES_MAX,
				       &source.lines))
			continue;
		export->symbol_bytes += source.lines.view.size;
		vec_push(&export->sources, source);
	}
}

void source_note_code(struct source *source, uint32_t pid)
{
	source->has_code = true;
	if (source->lines.problem && !source->has_warned)
		log_line("process %u: %s", pid, source->lines.problem);
	source->has_warned = true;
}

static void source_list_lines(struct source *source, uint32_t pid, const struct mono_code *code,
			      line_list *lines)
{
	seq_point_list points = { 0 };

	source_note_code(source, pid);
	if (source->lines.has_symbols)
		mono_code_list_points(code, &points);
	vec_foreach(point, &points) {
		uint32_t line;
		const char *file =
			source_lines_find(&source->lines, code->token, point->il_offset, &line);

		if (file)
			line_list_add(lines, point->native_offset, file, line);
	}
	vec_deinit(&points);
}

void mono_export_send(const struct mono_export *export, struct code_sink *sink,
		      const struct mono_code *code, struct code_record *record)
{
	struct source *source = code->token ? mono_export_find_source(export, code->mvid) : NULL;
	cleanup(bytes_deinit) struct bytes rules = { 0 };

	record->size = code->size;
	record->name = code->name ?: code->kind == MONO_CODE_TRAMPOLINE ? "trampoline" : NULL;
	if (source)
		source_list_lines(source, sink->pid, code, &record->lines);
	if (sink->wants_detail && mono_unwind_write_rules(code, &rules)) {
		record->rules = rules.data;
		record->rules_size = rules.size;
	}
	sink->add(sink, record);
	line_list_deinit(&record->lines);
}

bool mono_export_awaits_file(struct mono_export *export, const struct code_sink *sink,
			     const struct mono_code *code)
{
	if (!sink->wants_detail || !code->token)
		return false;
	export_find_symbols(export, sink);
	if (mono_export_find_source(export, code->mvid))
		return false;
	export->patience_ns = export->patience_ns ?: clock_now_ns() + FILE_WAIT_NS;
	export->is_waiting = clock_now_ns() < export->patience_ns;
	return export->is_waiting;
}

void mono_export_code(struct mono_export *export, struct code_sink *sink,
		      const struct mono_code *code, struct code_record origin,
		      struct memory *memory)
{
	cleanup(freep) void *bytes =
		sink->wants_detail ? memory_dup(memory, code->start, code->size) : NULL;

	if (sink->wants_detail && code->token)
		export_find_symbols(export, sink);
	origin.start = code->start;
	origin.bytes = bytes;
	mono_export_send(export, sink, code, &origin);
}

void mono_export_images(struct mono_export *export, struct code_sink *sink)
{
	if (!sink->wants_detail)
		return;
	for (; export->files_with_code < sink->files.count; export->files_with_code++) {
		const struct mapping *mapping = &sink->files.items[export->files_with_code].mapping;

		if (!mapping->start || !(mapping->flags & MAPPING_EXECUTABLE) ||
		    fnmatch(IMAGE_NAMES, mapping->path ?: "", FNM_EXTMATCH | FNM_CASEFOLD))
			continue;
		export_find_symbols(export, sink);
		mono_export_image(export, sink, export->files_with_code);
	}
}

void mono_export_tell_missing(const struct mono_export *export, const struct code_sink *sink)
{
	struct strbuf names = { 0 };
	size_t count = 0;

	vec_foreach(source, &export->sources) {
		const char *path = sink->files.items[source->file].mapping.path;

		if (path && source->has_code && !source->lines.has_symbols &&
		    !source->lines.problem && count++ < NAMES_TOLD_MAX)
			strbuf_add(&names, "%s%s", count > 1 ? ", " : "", text_basename(path));
	}
	if (count > NAMES_TOLD_MAX)
		strbuf_add(&names, " and %zu more", count - NAMES_TOLD_MAX);
	if (count)
		log_line("process %u: no lines, for lack of a .pdb or .mdb file, in %s", sink->pid,
			 names.text);
}
