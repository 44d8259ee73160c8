#include "runtime/mono/export.h"

#include <fnmatch.h>

#include "base/clock.h"
#include "native/binary.h"
#include "runtime/librarian_jobs.h"
#include "runtime/mono/aot.h"
#include "runtime/mono/unwind.h"

#define IMAGE_NAMES "*.@(dll|exe).so" /* as Mono looks for them */
#define FILE_WAIT_NS (500 * NS_PER_MS)

DEFINE_CLEANUP(Elf *, elf_end)

/* Uses up the record's lines. */
static void code_send(struct code_sink *sink, const struct mono_code *code,
		      struct code_record *record)
{
	cleanup(bytes_deinit) struct bytes rules = { 0 };

	record->size = code->size;
	record->name = code->name ?: code->kind == MONO_CODE_TRAMPOLINE ? "trampoline" : NULL;
	if (sink->wants_detail && mono_unwind_write_rules(code, &rules)) {
		record->rules = rules.data;
		record->rules_size = rules.size;
	}
	sink->add(sink, record);
	line_list_deinit(&record->lines);
}

bool mono_export_awaits_file(struct mono_export *export, struct code_sink *sink,
			     const struct mono_code *code)
{
	if (!sink->wants_detail || !code->token || librarian_find(sink, code->mvid))
		return false;
	export->patience_ns = export->patience_ns ?: clock_now_ns() + FILE_WAIT_NS;
	export->is_waiting = clock_now_ns() < export->patience_ns;
	return export->is_waiting;
}

void mono_export_code(struct code_sink *sink, const struct mono_code *code,
		      struct code_record origin, struct memory *memory)
{
	cleanup(freep) void *bytes =
		sink->wants_detail ? memory_dup(memory, code->start, code->size) : NULL;
	struct volume *volume =
		sink->wants_detail && code->token ? librarian_find(sink, code->mvid) : NULL;
	seq_point_list points = { 0 };

	if (volume) {
		mono_code_list_points(code, &points);
		librarian_list_lines(sink, volume, code->token, &points, &origin.lines);
		vec_deinit(&points);
	}
	origin.start = code->start;
	origin.bytes = bytes;
	code_send(sink, code, &origin);
}

static struct assembly *resolve_assembly(void *context, const char *name, const char *mvid)
{
	(void)name;
	return mvid ? assemblies_find(context, mvid) : NULL;
}

/* What has no name here is left to the image's own symbols. */
static void image_list_code(struct assemblies *assemblies, const struct mapping *mapping, int fd,
			    struct code_sink *out)
{
	cleanup(binary_freep) struct binary *binary = NULL;
	cleanup(file_view_deinit) struct file_view view = { 0 };
	cleanup(elf_endp) Elf *elf = NULL;
	struct aot_image *image = NULL;
	uint64_t address;

	if (binary_open(fd, &binary) || !binary_export(binary, "mono_aot_file_info") ||
	    file_view_init(fd, &view))
		return;
	elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
	if (!elf || aot_image_open(elf, view.data, view.size, resolve_assembly, assemblies, &image))
		return;
	for (size_t i = 0; (address = aot_image_method_address(image, i)); i++) {
		cleanup(mono_code_freep) struct mono_code *code = NULL;
		uint64_t offset = address - binary_text_shift(binary);
		struct code_record record = { .start = mapping->start - mapping->offset + offset };
		seq_point_list points = { 0 };

		if (aot_image_find(image, address, &code) || !code->name ||
		    code->start != address || offset > view.size ||
		    code->size > view.size - offset || record.start < mapping->start ||
		    record.start >= mapping->end)
			continue;
		record.bytes = view.data + offset;
		mono_code_list_points(code, &points);
		assemblies_list_lines(assemblies, code->mvid, code->token, &points, &record.lines);
		vec_deinit(&points);
		code_send(out, code, &record);
	}
	aot_image_free(image);
}

void mono_export_images(struct mono_export *export, struct code_sink *sink)
{
	for (; sink->wants_detail && export->files_with_code < sink->files.count;
	     export->files_with_code++) {
		const struct mapping *mapping = &sink->files.items[export->files_with_code].mapping;

		if (mapping->start && mapping->flags & MAPPING_EXECUTABLE && mapping->path &&
		    fnmatch(IMAGE_NAMES, mapping->path, FNM_EXTMATCH) == 0)
			librarian_export_file(sink, NULL, export->files_with_code, image_list_code);
	}
}
