#include "runtime/mono/export.h"

#include <errno.h>
#include <string.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/strbuf.h"
#include "base/text.h"
#include "native/binary.h"
#include "runtime/mono/aot.h"
#include "runtime/mono/symbol_file.h"
#include "runtime/mono/unwind.h"

#define FILE_BYTES_MAX (256U << 20)
#define SYMBOL_BYTES_MAX (512U << 20) /* for one process */
#define POINTS_MAX 16384	      /* each look-up reads the method's whole table */
#define NAMES_TOLD_MAX 5
#define FILE_WAIT_NS (500 * NS_PER_MS)

/* One assembly. Its bytes are held only while an AOT image is being named. */
struct source {
	size_t file; /* an index of the sink's */
	char *mvid;
	struct symbol_file symbols;
	bool has_warned, has_code;
	struct file_view view;
	struct assembly *assembly;
};

struct resolver {
	struct mono_export *export;
	struct code_sink *sink;
};

DEFINE_CLEANUP(Elf *, elf_end)

static int file_copy(int fd, struct file_view *ret)
{
	return file_view_copy(fd, FILE_BYTES_MAX, ret);
}

static int file_refuse(int fd, struct file_view *ret)
{
	(void)fd, (void)ret;
	return -EFBIG;
}

static int sink_open(const struct code_sink *sink, size_t file)
{
	return sink->opener.open(sink->opener.context, &sink->files.items[file].mapping);
}

static bool source_load(struct source *source, const struct code_sink *sink)
{
	cleanup(closep) int fd = sink_open(sink, source->file);
	char magic[2];

	return fd >= 0 && pread(fd, magic, sizeof(magic), 0) == sizeof(magic) &&
	       memcmp(magic, "MZ", sizeof(magic)) == 0 && file_copy(fd, &source->view) == 0 &&
	       assembly_open(source->view.data, source->view.size, &source->assembly) == 0;
}

static void source_unload(struct source *source)
{
	assembly_free(take_ptr(source->assembly));
	file_view_deinit(&source->view);
}

void mono_export_deinit(struct mono_export *export)
{
	vec_foreach(source, &export->sources) {
		symbol_file_deinit(&source->symbols);
		free(source->mvid);
	}
	vec_deinit(&export->sources);
}

static struct source *export_find_source(const struct mono_export *export, const char *mvid)
{
	vec_foreach(source, &export->sources)
		if (mvid && strcmp(source->mvid, mvid) == 0)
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
		bool is_new =
			!export_has_file(export, sink, source.file) && source_load(&source, sink);

		if (is_new) {
			source.mvid = xstrdup(assembly_mvid(source.assembly));
			symbol_file_init(source.assembly, sink->opener.root_fd,
					 sink->files.items[source.file].mapping.path,
					 export->symbol_bytes < SYMBOL_BYTES_MAX ? file_copy
										 : file_refuse,
					 &source.symbols);
			export->symbol_bytes += source.symbols.view.size;
		}
		source_unload(&source);
		if (is_new)
			vec_push(&export->sources, source);
	}
}

static void source_list_lines(struct source *source, uint32_t pid, const struct mono_code *code,
			      line_list *lines)
{
	seq_point_list points = { 0 };

	source->has_code = true;
	if (source->symbols.pdb || source->symbols.mdb)
		mono_code_list_points(code, &points);
	for (size_t i = 0; i < points.count && points.count <= POINTS_MAX; i++) {
		cleanup(freep) char *file = NULL;
		uint32_t line;

		if (symbol_file_find_line(&source->symbols, code->token, points.items[i].il_offset,
					  &file, &line))
			line_list_add(lines, points.items[i].native_offset, file, line);
	}
	vec_deinit(&points);
	if (source->symbols.error && !source->has_warned) {
		cleanup(freep) char *problem = symbol_file_problem(&source->symbols);

		log_line("process %u: %s", pid, problem);
		source->has_warned = true;
	}
}

static void export_send(const struct mono_export *export, struct code_sink *sink,
			const struct mono_code *code, struct code_record *record)
{
	struct source *source = code->token ? export_find_source(export, code->mvid) : NULL;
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
	if (export_find_source(export, code->mvid))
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

	if (sink->wants_detail)
		export_find_symbols(export, sink);
	origin.start = code->start;
	origin.bytes = bytes;
	export_send(export, sink, code, &origin);
}

static struct assembly *resolve_assembly(void *context, const char *name, const char *mvid)
{
	const struct resolver *resolver = context;
	struct source *source = export_find_source(resolver->export, mvid);

	(void)name;
	if (source && !source->view.data)
		source_load(source, resolver->sink);
	return source ? source->assembly : NULL;
}

/* What has no name here is left to the image's own symbols. */
static void export_image_methods(struct resolver *resolver, struct aot_image *image,
				 const struct file_view *view, uint64_t text_shift,
				 const struct sink_file *file)
{
	uint64_t address;

	for (size_t i = 0; (address = aot_image_method_address(image, i)); i++) {
		cleanup(mono_code_freep) struct mono_code *code = NULL;
		uint64_t offset = address - text_shift;
		struct code_record record = { .kind = CODE_IN_FILE,
					      .time_ns = file->time_ns,
					      .start = file->mapping.start - file->mapping.offset +
						       offset };

		if (aot_image_find(image, address, &code) || !code->name ||
		    code->start != address || offset > view->size ||
		    code->size > view->size - offset || record.start < file->mapping.start ||
		    record.start >= file->mapping.end)
			continue;
		record.bytes = view->data + offset;
		export_send(resolver->export, resolver->sink, code, &record);
	}
}

static void export_image(struct mono_export *export, struct code_sink *sink, size_t file)
{
	cleanup(closep) int fd = sink_open(sink, file);
	cleanup(binary_freep) struct binary *binary = NULL;
	cleanup(file_view_deinit) struct file_view view = { 0 };
	struct resolver resolver = { export, sink };

	if (fd < 0 || binary_open(fd, &binary) || !binary_export(binary, "mono_aot_file_info") ||
	    file_copy(fd, &view))
		return;

	cleanup(elf_endp) Elf *elf = elf_memory((char *)view.data, view.size);
	struct aot_image *image = NULL;
	if (elf &&
	    aot_image_open(elf, view.data, view.size, resolve_assembly, &resolver, &image) == 0)
		export_image_methods(&resolver, image, &view, binary_text_shift(binary),
				     &sink->files.items[file]);
	aot_image_free(image);
	vec_foreach(source, &export->sources)
		source_unload(source);
}

void mono_export_images(struct mono_export *export, struct code_sink *sink)
{
	if (!sink->wants_detail)
		return;
	export_find_symbols(export, sink);
	for (; export->files_with_code < sink->files.count; export->files_with_code++) {
		const struct mapping *mapping = &sink->files.items[export->files_with_code].mapping;

		if (mapping->start && mapping->flags & MAPPING_EXECUTABLE)
			export_image(export, sink, export->files_with_code);
	}
}

void mono_export_tell_missing(const struct mono_export *export, const struct code_sink *sink)
{
	struct strbuf names = { 0 };
	size_t count = 0;

	vec_foreach(source, &export->sources) {
		const char *path = sink->files.items[source->file].mapping.path;

		if (path && source->has_code && !source->symbols.pdb && !source->symbols.mdb &&
		    !source->symbols.error && count++ < NAMES_TOLD_MAX)
			strbuf_add(&names, "%s%s", count > 1 ? ", " : "", text_basename(path));
	}
	if (count > NAMES_TOLD_MAX)
		strbuf_add(&names, " and %zu more", count - NAMES_TOLD_MAX);
	if (count)
		log_line("process %u: no lines, for lack of a .pdb or .mdb file, in %s", sink->pid,
			 names.text);
}
