#include "runtime/mono/export_image.h"

#include <string.h>

#include "base/cursor.h"
#include "base/sandbox.h"
#include "native/binary.h"
#include "runtime/mono/aot.h"

/* The child's own sink, which writes each record down for the real one. */
struct image_job {
	struct code_sink sink; /* first */
	struct mono_export *export;
	const struct sink_file *file;
	fd_list fds; /* of each source, and then of the image */
	VEC(struct assembly *) assemblies;
	struct bytes *out;
};

static void job_write_record(struct code_sink *sink, const struct code_record *code)
{
	struct bytes *out = ((struct image_job *)sink)->out;

	bytes_add_uint(out, code->start, 8);
	bytes_add_uint(out, code->size, 4);
	bytes_add(out, code->bytes, code->size);
	bytes_add_string(out, code->name);
	bytes_add_uint(out, code->rules_size, 4);
	bytes_add(out, code->rules, code->rules_size);
	bytes_add_uint(out, code->lines.count, 4);
	vec_foreach(line, &code->lines) {
		bytes_add_uint(out, line->offset, 4);
		bytes_add_uint(out, line->line, 4);
		bytes_add_string(out, line->file);
	}
}

static void record_read(struct cursor *in, struct code_record *code)
{
	code->start = cursor_u64(in);
	code->size = cursor_u32(in);
	code->bytes = cursor_bytes(in, code->size);
	code->name = cursor_string(in);
	code->rules_size = cursor_u32(in);
	code->rules = cursor_bytes(in, code->rules_size);
	if (!code->rules_size)
		code->rules = NULL;
	for (uint32_t left = cursor_u32(in), least = 0; left && !in->failed; left--) {
		uint32_t offset = cursor_u32(in), line = cursor_u32(in);
		const char *file = cursor_string(in);

		if (file && offset >= least)
			line_list_add(&code->lines, least = offset, file, line);
	}
}

static struct assembly *job_find_assembly(void *context, const char *name, const char *mvid)
{
	struct image_job *job = context;
	const struct source *source = mono_export_find_source(job->export, mvid);
	size_t index = source ? source - job->export->sources.items : 0;
	struct file_view view;

	(void)name;
	if (!source)
		return NULL;
	if (!job->assemblies.items[index] && !file_view_init(job->fds.items[index], &view))
		assembly_open(view.data, view.size, &job->assemblies.items[index]);
	return job->assemblies.items[index];
}

/* What has no name here is left to the image's own symbols. */
static void job_write_methods(struct image_job *job, struct aot_image *image,
			      const struct file_view *view, uint64_t text_shift)
{
	const struct mapping *mapping = &job->file->mapping;
	uint64_t address;

	for (size_t i = 0; (address = aot_image_method_address(image, i)); i++) {
		cleanup(mono_code_freep) struct mono_code *code = NULL;
		uint64_t offset = address - text_shift;
		struct code_record record = { .start = mapping->start - mapping->offset + offset };

		if (aot_image_find(image, address, &code) || !code->name ||
		    code->start != address || offset > view->size ||
		    code->size > view->size - offset || record.start < mapping->start ||
		    record.start >= mapping->end)
			continue;
		record.bytes = view->data + offset;
		mono_export_send(job->export, &job->sink, code, &record);
	}
}

/* It starts with a byte for each source, which says whether that has code. */
static bool job_write_image(void *context, struct bytes *out)
{
	struct image_job *job = context;
	size_t count = job->export->sources.count;
	int fd = job->fds.items[count];
	struct aot_image *image;
	struct binary *binary;
	struct file_view view;

	if (binary_open(fd, &binary) || !binary_export(binary, "mono_aot_file_info") ||
	    file_view_init(fd, &view))
		return false;
	vec_foreach(source, &job->export->sources) {
		source->has_warned = true;
		vec_push(&job->assemblies, NULL);
	}

	Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
	if (!elf || aot_image_open(elf, view.data, view.size, job_find_assembly, job, &image))
		return false;
	job->out = out;
	bytes_add(out, NULL, count);
	job_write_methods(job, image, &view, binary_text_shift(binary));
	for (size_t i = 0; i < count; i++)
		out->data[i] = job->export->sources.items[i].has_code;
	return true;
}

static int job_run(struct mono_export *export, const struct code_sink *sink, size_t file,
		   struct file_view *ret)
{
	struct image_job job = { .sink = { .add = job_write_record, .wants_detail = true },
				 .export = export,
				 .file = &sink->files.items[file] };
	fd_list kept = { 0 };

	vec_foreach(source, &export->sources)
		vec_push(&job.fds, code_sink_open(sink, source->file));
	vec_push(&job.fds, code_sink_open(sink, file));
	vec_foreach(fd, &job.fds)
		vec_push(&kept, *fd);

	int err = sandbox_run(job_write_image, &job, &kept, ret);
	vec_foreach(fd, &job.fds)
		closep(fd);
	vec_deinit(&job.fds);
	vec_deinit(&kept);
	return err;
}

void mono_export_image(struct mono_export *export, struct code_sink *sink, size_t file)
{
	cleanup(file_view_deinit) struct file_view view = { 0 };

	if (job_run(export, sink, file, &view))
		return;

	struct cursor in = cursor_make(view.data, view.size);
	vec_foreach(source, &export->sources)
		if (cursor_u8(&in))
			source_note_code(source, sink->pid);
	while (cursor_left(&in)) {
		struct code_record code = { .kind = CODE_IN_FILE,
					    .time_ns = sink->files.items[file].time_ns };

		record_read(&in, &code);
		if (!in.failed)
			sink->add(sink, &code);
		line_list_deinit(&code.lines);
	}
}
