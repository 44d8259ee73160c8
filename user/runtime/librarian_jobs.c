#include "runtime/librarian_jobs.h"

#include <limits.h>

#define POINTS_MAX 16384 /* each look-up reads the method's whole table */

struct reply_sink {
	struct code_sink sink; /* first */
	struct bytes *reply;
};

void assemblies_list_lines(struct assemblies *assemblies, const char *mvid, uint32_t token,
			   const seq_point_list *points, line_list *lines)
{
	struct symbol_file *symbols = mvid && token ? assemblies_symbols(assemblies, mvid) : NULL;

	for (size_t i = 0; symbols && i < points->count && points->count <= POINTS_MAX; i++) {
		cleanup(freep) char *file = NULL;
		uint32_t line;

		if (symbol_file_find_line(symbols, token, points->items[i].il_offset, &file, &line))
			line_list_add(lines, points->items[i].native_offset, file, line);
	}
}

/* A file's name is left empty where it repeats. */
static void lines_write(const line_list *lines, struct bytes *out)
{
	const char *last = "";

	bytes_add_uint(out, lines->count, sizeof(uint32_t));
	vec_foreach(line, lines) {
		bytes_add_uint(out, line->offset, sizeof(uint32_t));
		bytes_add_uint(out, line->line, sizeof(uint32_t));
		bytes_add_string(out, strcmp(line->file, last) != 0 ? line->file : "");
		last = line->file;
	}
}

static void lines_read(struct cursor *in, line_list *lines)
{
	const char *last = "";
	uint32_t count = cursor_u32(in), least = 0;

	in->failed |= count > POINTS_MAX;
	for (; count && !in->failed; count--) {
		uint32_t offset = cursor_u32(in), line = cursor_u32(in);
		const char *file = cursor_string(in);

		in->failed |= !file || strlen(file) > PATH_MAX || offset < least;
		if (in->failed)
			return;
		last = *file ? file : last;
		least = offset;
		line_list_add(lines, offset, last, line);
	}
}

static void job_list_lines(struct assemblies *assemblies, struct cursor *request, int fd,
			   struct bytes *reply)
{
	cleanup(line_list_deinit) line_list lines = { 0 };
	const char *mvid = cursor_string(request);
	uint32_t token = cursor_u32(request);
	seq_point_list points = { 0 };

	(void)fd;
	while (cursor_left(request)) {
		struct seq_point point = { .native_offset = cursor_u32(request) };

		point.il_offset = cursor_u32(request);
		vec_push(&points, point);
	}
	assemblies_list_lines(assemblies, mvid, token, &points, &lines);
	lines_write(&lines, reply);
	vec_deinit(&points);
}

void librarian_list_lines(struct code_sink *sink, struct volume *volume, uint32_t token,
			  const seq_point_list *points, line_list *lines)
{
	cleanup(bytes_deinit) struct bytes request = { 0 };
	cleanup(bytes_deinit) struct bytes reply = { 0 };

	if ((volume->has_code && !volume->has_symbols) || points->count > POINTS_MAX)
		return;
	bytes_add_string(&request, volume->mvid);
	bytes_add_uint(&request, token, sizeof(uint32_t));
	vec_foreach(point, points) {
		bytes_add_uint(&request, point->native_offset, sizeof(uint32_t));
		bytes_add_uint(&request, point->il_offset, sizeof(uint32_t));
	}
	if (!librarian_ask(sink, volume, job_list_lines, &request, -1, &reply))
		return;

	struct cursor in = cursor_make(reply.data, reply.size);
	lines_read(&in, lines);
}

static void record_write(struct code_sink *sink, const struct code_record *code)
{
	struct bytes *out = ((struct reply_sink *)sink)->reply;

	bytes_add_uint(out, code->start, sizeof(uint64_t));
	bytes_add_uint(out, code->size, sizeof(uint32_t));
	bytes_add(out, code->bytes, code->size);
	bytes_add_string(out, code->name);
	bytes_add_uint(out, code->rules_size, sizeof(uint32_t));
	bytes_add(out, code->rules, code->rules_size);
	lines_write(&code->lines, out);
}

static void record_read(struct cursor *in, struct code_record *code)
{
	code->start = cursor_u64(in);
	code->size = cursor_u32(in);
	code->bytes = cursor_bytes(in, code->size);
	code->name = cursor_string(in);
	code->rules_size = cursor_u32(in);
	code->rules = code->rules_size ? cursor_bytes(in, code->rules_size) : NULL;
	lines_read(in, &code->lines);
}

static void job_list_file(struct assemblies *assemblies, struct cursor *request, int fd,
			  struct bytes *reply)
{
	file_code_lister *lister = (file_code_lister *)cursor_u64(request);
	struct reply_sink out = { { .add = record_write, .wants_detail = true }, reply };
	struct mapping mapping = { .start = cursor_u64(request) };

	mapping.end = cursor_u64(request);
	mapping.offset = cursor_u64(request);
	if (lister)
		lister(assemblies, &mapping, fd, &out.sink);
}

void librarian_export_file(struct code_sink *sink, struct volume *volume, size_t file,
			   file_code_lister *lister)
{
	const struct sink_file *origin = &sink->files.items[file];
	cleanup(bytes_deinit) struct bytes request = { 0 };
	cleanup(bytes_deinit) struct bytes reply = { 0 };
	cleanup(closep) int fd = code_sink_open(sink, file);

	bytes_add_uint(&request, (uintptr_t)lister, sizeof(uint64_t));
	bytes_add_uint(&request, origin->mapping.start, sizeof(uint64_t));
	bytes_add_uint(&request, origin->mapping.end, sizeof(uint64_t));
	bytes_add_uint(&request, origin->mapping.offset, sizeof(uint64_t));
	if (fd < 0 || !librarian_ask(sink, volume, job_list_file, &request, fd, &reply))
		return;
	for (struct cursor in = cursor_make(reply.data, reply.size); cursor_left(&in);) {
		struct code_record code = { .kind = CODE_IN_FILE, .time_ns = origin->time_ns };

		record_read(&in, &code);
		if (!in.failed)
			sink->add(sink, &code);
		line_list_deinit(&code.lines);
	}
}
