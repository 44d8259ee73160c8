#include "runtime/coreclr/export.h"

#include "memory/cached.h"
#include "runtime/coreclr/debug_info.h"
#include "runtime/coreclr/names.h"
#include "runtime/coreclr/ready_to_run.h"
#include "runtime/coreclr/tables.h"
#include "runtime/coreclr/unwind_info.h"
#include "runtime/librarian_jobs.h"

struct sent_code {
	struct code_range range;
	uint64_t header;
	bool was_scanned; /* so its probe may be still to come */
};

struct delivery {
	struct clr_export *export;
	struct code_sink *sink;
	struct clr clr;
	const struct rec_probe *hit; /* NULL for a scan */
};

void clr_export_init(struct clr_export *export)
{
	*export = (struct clr_export){ .sent.free_entry = free };
}

void clr_export_deinit(struct clr_export *export)
{
	code_map_deinit(&export->sent);
}

/* What the compiler left unmapped goes with the line before it. */
static void code_list_points(const struct clr_code *code, const struct clr_layout *layout,
			     seq_point_list *points)
{
	size_t kept = 0;

	debug_info_list_points(code, layout, points);
	vec_foreach(point, points)
		if (point->il_offset != IL_OFFSET_NONE)
			points->items[kept++] = *point;
	points->count = kept;
}

/* Uses up the record's lines. */
static void code_send(struct code_sink *sink, const struct clr_code *code,
		      struct code_record *record)
{
	cleanup(freep) void *bytes =
		sink->wants_detail ? memory_dup(code->memory, code->start, code->size) : NULL;
	cleanup(bytes_deinit) struct bytes rules = { 0 };

	record->start = code->start;
	record->size = code->size;
	record->bytes = bytes;
	if (sink->wants_detail && unwind_info_write_rules(code, &rules)) {
		record->rules = rules.data;
		record->rules_size = rules.size;
	}
	if (bytes || code->header)
		sink->add(sink, record);
	line_list_deinit(&record->lines);
}

static void job_name(struct assemblies *assemblies, struct cursor *request, int fd,
		     struct bytes *reply)
{
	const struct assembly *assembly = assemblies_find(assemblies, cursor_string(request) ?: "");
	cleanup(freep) char *name =
		assembly ? clr_method_name(assembly, cursor_u32(request)) : NULL;

	(void)fd;
	if (name)
		bytes_add_string(reply, name);
}

static char *volume_name(struct code_sink *sink, struct volume *volume, uint32_t token)
{
	cleanup(bytes_deinit) struct bytes request = { 0 };
	cleanup(bytes_deinit) struct bytes reply = { 0 };

	bytes_add_string(&request, volume->mvid);
	bytes_add_uint(&request, token, sizeof(token));
	if (!librarian_ask(sink, volume, job_name, &request, -1, &reply))
		return NULL;

	struct cursor in = cursor_make(reply.data, reply.size);
	const char *name = cursor_string(&in);
	return name ? xstrdup(name) : NULL;
}

/* Returns the malloc'ed name, or NULL. */
static char *code_describe(const struct delivery *delivery, const struct clr_code *code,
			   line_list *lines)
{
	const struct clr *clr = &delivery->clr;
	struct code_sink *sink = delivery->sink;
	char mvid[GUID_TEXT_SIZE];
	struct clr_method method;

	if (!clr_read_method(clr, code->method, &method))
		return NULL;

	struct volume *volume =
		clr_module_mvid(clr, method.module, mvid) ? librarian_find(sink, mvid) : NULL;
	if (volume && sink->wants_detail) {
		seq_point_list points = { 0 };

		code_list_points(code, &clr->build->layout, &points);
		librarian_list_lines(sink, volume, method.token, &points, lines);
		vec_deinit(&points);
	}
	return (volume ? volume_name(sink, volume, method.token) : NULL)
		       ?: clr_method_plain_name(clr, &method);
}

static void code_deliver(void *context, const struct clr_code *code)
{
	const struct delivery *delivery = context;
	const struct rec_probe *hit = delivery->hit;
	struct sent_code *known =
		(struct sent_code *)code_map_find(&delivery->export->sent, code->start);
	struct sent_code sent = { { code->start, code->start + code->size, 0, 0 },
				  code->header,
				  !hit };

	if (known && known->range.start == sent.range.start && known->range.end == sent.range.end &&
	    known->header == sent.header && (!hit || known->was_scanned)) {
		known->was_scanned &= !hit;
		return;
	}
	if (sent.range.end < sent.range.start)
		return;
	code_map_add(&delivery->export->sent, xmemdup(&sent, sizeof(sent)));

	struct code_record record = { .kind = CODE_COMPILED,
				      .time_ns =
					      hit ? hit->head.time_ns : delivery->sink->complete_ns,
				      .tid = hit ? hit->head.tid : 0 };
	cleanup(freep) char *name = code_describe(delivery, code, &record.lines);
	record.name = name;
	code_send(delivery->sink, code, &record);
}

static void delivery_read_count(const struct delivery *delivery)
{
	uint64_t total = delivery->clr.build->total[CLR_TOTAL_METHODS];
	struct peek peek = { delivery->clr.memory, !total };
	uint64_t count = peek_u64(&peek, delivery->clr.base + total);

	if (!peek.failed)
		code_sink_count(delivery->sink, count);
}

void clr_export_hit(struct clr_export *export, const struct runtime *runtime,
		    const struct rec_probe *hit, struct memory *copied)
{
	struct memory_layers both = memory_layers_make(copied, runtime->sink->memory);
	struct delivery delivery = { export, runtime->sink, clr_make(runtime, &both.memory), hit };
	struct clr_code code;

	delivery_read_count(&delivery);
	if (clr_find_code(&delivery.clr, hit->args[1], &code) == LOOKUP_FOUND)
		code_deliver(&delivery, &code);
}

static void image_list_code(struct assemblies *assemblies, const struct mapping *mapping, int fd,
			    bool is_packed, struct code_sink *out)
{
	cleanup(file_view_deinit) struct file_view view = { 0 };
	cleanup(assembly_freep) struct assembly *assembly = NULL;

	if (file_view_init(fd, &view) || assembly_open(view.data, view.size, &assembly))
		return;

	/* The mapping starts at a page's boundary, which may lie before the section does. */
	uint64_t last_page = mapping->end - MEMORY_PAGE;
	uint32_t relative =
		assembly_address_of_offset(assembly, last_page - mapping->start + mapping->offset);
	cleanup(ready_to_run_freep) struct ready_to_run *image =
		relative ? ready_to_run_new(assembly, last_page - relative) : NULL;
	struct clr_code code;
	uint32_t token;

	for (size_t i = 0; image && ready_to_run_method(image, i, &code, &token); i++) {
		cleanup(freep) char *name = token ? clr_method_name(assembly, token) : NULL;
		struct code_record record = { .name = name };
		seq_point_list points = { 0 };

		if (!name || !code.size || code.start < mapping->start ||
		    code.start >= mapping->end)
			continue;
		code_list_points(&code, &(struct clr_layout){ .packs_bounds = is_packed }, &points);
		assemblies_list_lines(assemblies, assembly_mvid(assembly), token, &points,
				      &record.lines);
		vec_deinit(&points);
		code_send(out, &code, &record);
	}
}

static void image_list_nibbled(struct assemblies *assemblies, const struct mapping *mapping, int fd,
			       struct code_sink *out)
{
	image_list_code(assemblies, mapping, fd, false, out);
}

static void image_list_packed(struct assemblies *assemblies, const struct mapping *mapping, int fd,
			      struct code_sink *out)
{
	image_list_code(assemblies, mapping, fd, true, out);
}

static void export_images(struct clr_export *export, struct code_sink *sink, bool is_packed)
{
	for (; sink->wants_detail && export->files_seen < sink->files.count; export->files_seen++) {
		const struct mapping *mapping = &sink->files.items[export->files_seen].mapping;
		struct volume *volume = mapping->start && mapping->flags & MAPPING_EXECUTABLE
						? librarian_find_file(sink, &mapping->file)
						: NULL;

		if (volume)
			librarian_export_file(sink, volume, export->files_seen,
					      is_packed ? image_list_packed : image_list_nibbled);
	}
}

void clr_export_look(struct clr_export *export, const struct runtime *runtime, bool is_last)
{
	struct code_sink *sink = runtime->sink;
	cleanup(cached_memory_deinit) struct cached_memory cached =
		cached_memory_make(sink->memory);
	struct delivery delivery = { export, sink, clr_make(runtime, &cached.memory), NULL };

	if (sink->is_doubtful || !delivery.clr.build->site[CLR_SITE_CODE_ADDED]) {
		delivery_read_count(&delivery);
		clr_visit_code(&delivery.clr, code_deliver, &delivery);
	}
	export_images(export, sink, delivery.clr.build->layout.packs_bounds);
	if (is_last)
		librarian_tell_missing(sink, ".pdb");
}
