#include "runtime/mono/source_lines.h"

#include <errno.h>
#include <string.h>

#include "base/sandbox.h"
#include "ecma/metadata.h"
#include "runtime/mono/symbol_file.h"

#define CHANGES_MAX 16384 /* in one method, since each look-up reads its whole table */

/* The table is its head, the changes in order, and texts. Texts count from the end of the changes.
 */
struct table_head {
	uint32_t change_count, has_symbols;
	uint32_t mvid, problem;
};

/* It holds up to the next one of its method. */
struct line_change {
	uint64_t place; /* the token, and below it the IL offset */
	uint32_t file;	/* the empty text if there is no line */
	uint32_t line;
};

struct table_job {
	int fd, root_fd;
	const char *path;
	bool room;

	/* In the child. */
	struct bytes changes, texts;
	uint32_t last_file;
};

static uint32_t job_add_text(struct table_job *job, const char *text)
{
	uint32_t at = job->texts.size;

	bytes_add_string(&job->texts, text);
	return at;
}

static void job_add_method(struct table_job *job, struct symbol_file *symbols, uint32_t token)
{
	uint32_t il_offset = 0;

	for (int i = 0; i < CHANGES_MAX && il_offset != UINT32_MAX; i++) {
		struct line_change change = { .place = (uint64_t)token << 32 | il_offset };
		cleanup(freep) char *file = NULL;

		if (symbol_file_find_line(symbols, token, il_offset, &file, &change.line) &&
		    strcmp(file, (const char *)job->texts.data + job->last_file) != 0)
			job->last_file = job_add_text(job, file);
		change.file = file ? job->last_file : 0;
		il_offset = i + 2 < CHANGES_MAX ? symbol_file_next_offset(symbols, token, il_offset)
						: UINT32_MAX;
		/* A method that is cut off must not pass its last line for the rest. */
		if (i + 2 >= CHANGES_MAX)
			change.file = 0;
		if (i || file)
			bytes_add(&job->changes, &change, sizeof(change));
	}
}

static bool job_write_table(void *context, struct bytes *out)
{
	struct table_job *job = context;
	struct symbol_file symbols = { 0 };
	struct assembly *assembly;
	struct file_view view;

	if (file_view_init(job->fd, &view) || assembly_open(view.data, view.size, &assembly))
		return false;
	job_add_text(job, "");
	if (job->room)
		symbol_file_init(assembly, job->root_fd, job->path, &symbols);

	struct table_head head = { .has_symbols = symbols.pdb || symbols.mdb };
	uint32_t methods = assembly_metadata(assembly)->tables[TABLE_METHOD_DEF].rows;
	for (uint32_t row = 1; head.has_symbols && row <= methods; row++)
		job_add_method(job, &symbols, token_make(TABLE_METHOD_DEF, row));
	if (!job->room)
		head.problem = job_add_text(job, "source lines are missing: there are too many");
	else if (symbols.error)
		head.problem = job_add_text(job, symbol_file_problem(&symbols));
	head.mvid = job_add_text(job, assembly_mvid(assembly));
	head.change_count = job->changes.size / sizeof(struct line_change);
	bytes_add(out, &head, sizeof(head));
	bytes_add(out, job->changes.data, job->changes.size);
	bytes_add(out, job->texts.data, job->texts.size);
	return true;
}

/* NULL for an empty one, and for one that is not there. */
static const char *table_text(const struct source_lines *lines, uint32_t at)
{
	const char *texts = (const char *)(lines->changes.items + lines->changes.count);

	return at && at < (const char *)lines->view.data + lines->view.size - texts ? texts + at
										    : NULL;
}

static bool table_open(struct source_lines *lines)
{
	const struct table_head *head = (const struct table_head *)lines->view.data;
	size_t size = lines->view.size;

	if (size <= sizeof(*head) || lines->view.data[size - 1] ||
	    head->change_count > (size - sizeof(*head)) / sizeof(struct line_change))
		return false;
	lines->changes.items = (const struct line_change *)(head + 1);
	lines->changes.count = head->change_count;
	lines->has_symbols = head->has_symbols;
	lines->mvid = table_text(lines, head->mvid);
	lines->problem = table_text(lines, head->problem);
	return lines->mvid;
}

bool source_lines_init(const struct code_sink *sink, size_t file, bool room,
		       struct source_lines *ret)
{
	cleanup(closep) int fd = code_sink_open(sink, file);
	cleanup(broker_stop) struct broker broker = { -1, -1 };
	fd_list kept = { 0 };
	char magic[2];

	*ret = (struct source_lines){ 0 };
	if (fd < 0 || pread(fd, magic, sizeof(magic), 0) != sizeof(magic) ||
	    memcmp(magic, "MZ", sizeof(magic)) != 0 || sink->start_broker(sink, &broker))
		return false;

	struct table_job job = { fd, broker.socket, sink->files.items[file].mapping.path,
				 .room = room };
	vec_push(&kept, fd);
	vec_push(&kept, broker.socket);

	int err = sandbox_run(job_write_table, &job, &kept, &ret->view);
	vec_deinit(&kept);
	if (!err && table_open(ret))
		return true;
	source_lines_deinit(ret);
	return false;
}

void source_lines_deinit(struct source_lines *lines)
{
	file_view_deinit(&lines->view);
}

const char *source_lines_find(const struct source_lines *lines, uint32_t token, uint32_t il_offset,
			      uint32_t *ret_line)
{
	const struct line_change *change =
		vec_floor(&lines->changes, place, (uint64_t)token << 32 | il_offset);

	if (!change || change->place >> 32 != token)
		return NULL;
	*ret_line = change->line;
	return table_text(lines, change->file);
}
