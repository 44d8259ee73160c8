#include "perf/dump_reader.h"

#include <elf.h>
#include <errno.h>
#include <sys/file.h>

#include "perf/eh_frame.h"
#include "perf/jitdump.h"

#define SAME_FILE "\xff"

static bool cursor_copy(struct cursor *cursor, void *to, size_t size)
{
	const void *bytes = cursor_bytes(cursor, size);

	return bytes && memcpy(to, bytes, size);
}

static struct cursor cursor_rest(struct cursor *cursor)
{
	size_t size = cursor_left(cursor);

	return cursor_make(cursor_bytes(cursor, size), size);
}

static bool dump_add_load(struct jitdump *dump, struct cursor body, struct load load)
{
	struct jitdump_load head;

	if (!cursor_copy(&body, &head, sizeof(head)))
		return false;
	load.name = cursor_string(&body);
	if (!load.name || head.size > cursor_left(&body) || head.address + head.size < head.address)
		return false;
	load.bytes = body.data + body.size - head.size;
	load.range = (struct code_range){ .start = head.address, .end = head.address + head.size };
	if (head.size)
		vec_push(&dump->loads, load);
	return true;
}

/* `next` gathers what precedes a load. */
static bool dump_add_record(struct jitdump *dump, const struct jitdump_head *head,
			    struct cursor body, struct load *next)
{
	struct load load = *next;

	if (head->time_ns > dump->last_ns)
		dump->last_ns = head->time_ns;
	switch (head->kind) {
	case JITDUMP_LOAD:
		*next = (struct load){ 0 };
		load.time_ns = head->time_ns;
		return dump_add_load(dump, body, load);
	case JITDUMP_LINES:
		cursor_bytes(&body, sizeof(struct jitdump_lines));
		next->lines = cursor_rest(&body);
		return !body.failed;
	case JITDUMP_UNWINDING:
		cursor_bytes(&body, sizeof(struct jitdump_unwinding));
		next->rules = eh_frame_first_rules(cursor_rest(&body));
		return !body.failed;
	case JITDUMP_CLOSE:
		dump->closed_ns = head->time_ns;
		return true;
	default:
		return true;
	}
}

static int load_compare(const void *left, const void *right)
{
	const struct load *a = left, *b = right;

	if (a->time_ns != b->time_ns)
		return a->time_ns > b->time_ns ? 1 : -1;
	return (a->name > b->name) - (a->name < b->name);
}

static const char *dump_read_header(struct cursor *file, uint64_t *ret_time_ns)
{
	struct jitdump_header header;

	if (cursor_u32(&(struct cursor){ .data = file->data, .size = file->size }) != JITDUMP_MAGIC)
		return "it is not a jitdump file";
	if (!cursor_copy(file, &header, sizeof(header)))
		return "it is truncated within its header";
	if (header.version != JITDUMP_VERSION)
		return "its version is not 1";
	if (header.machine != EM_X86_64)
		return "it is of another architecture";
	if (header.flags)
		return "its clock is not CLOCK_MONOTONIC";
	*ret_time_ns = header.time_ns;
	cursor_seek(file, header.size);
	return header.size < sizeof(header) || file->failed ? "its header is damaged" : NULL;
}

const char *jitdump_init(struct file_view view, struct jitdump *ret)
{
	struct cursor file = cursor_make(view.data, view.size);
	uint64_t begun_ns = 0;
	const char *problem = dump_read_header(&file, &begun_ns);
	struct jitdump_head head;
	struct load next = { 0 };

	*ret = (struct jitdump){
		.view = view, .begun_ns = begun_ns, .last_ns = begun_ns, .closed_ns = UINT64_MAX
	};
	if (problem)
		return problem;
	while (cursor_left(&file) && cursor_copy(&file, &head, sizeof(head))) {
		if (head.size < sizeof(head))
			return "a record in it is damaged";

		const uint8_t *body = cursor_bytes(&file, head.size - sizeof(head));
		if (body && !dump_add_record(ret, &head,
					     cursor_make(body, head.size - sizeof(head)), &next))
			return "a record in it is damaged";
	}
	ret->is_cut = file.failed;
	if (ret->loads.count)
		qsort(ret->loads.items, ret->loads.count, sizeof(next), load_compare);
	return NULL;
}

void jitdump_deinit(struct jitdump *dump)
{
	file_view_deinit(&dump->view);
	vec_deinit(&dump->loads);
}

bool jitdump_is_being_written(int fd)
{
	if (flock(fd, LOCK_SH | LOCK_NB))
		return errno == EWOULDBLOCK;
	flock(fd, LOCK_UN);
	return false;
}

bool lines_next(struct cursor *lines, struct line_entry *entry)
{
	entry->address = cursor_u64(lines);
	entry->line = cursor_u32(lines);
	cursor_u32(lines);

	const char *file = cursor_string(lines);
	if (!file || strcmp(file, SAME_FILE) != 0)
		entry->file = file;
	return entry->file;
}
