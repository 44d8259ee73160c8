/*
 * A core omits the pages that files hold, but keeps the first of each ELF or executable file. That
 * page proves which file it was, and its program headers say which mappings were code: gcore does
 * not even list a mapping that it omits.
 */
#include "core/binaries.h"

#include <errno.h>
#include <gelf.h>

#include "base/file.h"
#include "base/hash.h"
#include "base/json.h"
#include "base/text.h"
#include "base/warning.h"
#include "native/debug_file.h"
#include "report/query.h"
#include "runtime/runtime.h"

#define PROGRAM_HEADERS_MAX 128
#define PAGE_BYTES 4096ULL
#define DELETED " (deleted)"
#define WARNINGS_MAX 32

DEFINE_CLEANUP(Elf *, elf_end)

struct mapped {
	const char *listed; /* the path as the core has it */
	char *path;
	uint64_t number;
	bool was_deleted;
	struct cursor head; /* the core's copy of its first page, if any */
	char *build_id;	    /* the one in `head` */
	uint64_t last_page; /* the offset of the last page that is mapped */
	bool is_code;
	bool is_wanted;
	bool is_judged; /* by the runtime, which has its own record of the file */

	int error;
	char *found_id; /* of a file that does not match */
	uint64_t mtime_s;
	UT_hash_handle hh;
};

struct binaries {
	const struct dump *dump;
	int root_fd;
	struct mapped *table;
	VEC(struct mapped *) numbered; /* a mapping's inode is 1 more than its index here */
	mapping_list mappings;
};

/* One load of an ELF file. */
struct load {
	const struct mapped *file;
	uint64_t bias;
	VEC(GElf_Phdr) segments;
};

static Elf *elf_from_bytes(struct cursor bytes)
{
	return bytes.size ? elf_memory((char *)bytes.data, bytes.size) : NULL;
}

static char *bytes_build_id(struct cursor bytes)
{
	cleanup(elf_endp) Elf *elf = elf_from_bytes(bytes);

	return elf ? elf_build_id(elf) : NULL;
}

static struct mapped *binaries_intern(struct binaries *binaries, const char *listed)
{
	size_t length = strlen(listed), stem = length - strlen(DELETED);
	struct mapped *file;

	HASH_FIND(hh, binaries->table, listed, length, file);
	if (file)
		return file;
	file = xzalloc(sizeof(*file));
	file->listed = listed;
	file->was_deleted = length > strlen(DELETED) && strcmp(listed + stem, DELETED) == 0;
	file->path = must_alloc(strndup(listed, file->was_deleted ? stem : length));
	vec_push(&binaries->numbered, file);
	file->number = binaries->numbered.count;
	HASH_ADD_KEYPTR(hh, binaries->table, file->listed, length, file);
	return file;
}

static void mapped_learn(struct mapped *file, const struct dump *dump,
			 const struct dump_file *range)
{
	const struct dump_segment *segment = dump_segment(dump, range->start);
	struct cursor head = dump_bytes(dump, range->start);

	/* Of a page that the process could write to, the core's copy proves nothing. */
	if (file->head.size || range->offset || head.size < PAGE_BYTES || (segment->flags & PF_W))
		return;
	file->head = cursor_make(head.data, PAGE_BYTES);
	file->build_id = bytes_build_id(file->head);
}

static bool mapped_matches(struct mapped *file, const struct file_view *view)
{
	size_t size = view->size < PAGE_BYTES ? view->size : PAGE_BYTES;

	/* Another file may have taken the name, and nothing tells. */
	if (!file->head.size)
		return !file->was_deleted;
	if (memcmp(view->data, file->head.data, size) == 0)
		return true;
	free(file->found_id);
	file->found_id = bytes_build_id(cursor_make(view->data, size));
	return file->build_id && file->found_id && strcmp(file->build_id, file->found_id) == 0;
}

static int mapped_try_open(struct mapped *file, int root_fd)
{
	cleanup(closep) int fd = file_open_in_sysroot(root_fd, file->path);
	cleanup(file_view_deinit) struct file_view view = { 0 };
	struct file_id id;
	int err = fd < 0 ? fd : file_get_id(fd, &id);

	if (err)
		return err;
	file->mtime_s = id.mtime_s;
	if (id.size <= file->last_page)
		return -ESTALE;
	return file_view_init(fd, &view) ?: mapped_matches(file, &view) ? take_fd(fd) : -ESTALE;
}

static int mapped_open(struct mapped *file, int root_fd)
{
	int fd = mapped_try_open(file, root_fd);

	file->error = fd < 0 ? fd : 0;
	return fd;
}

static void load_deinit(struct load *load)
{
	vec_deinit(&load->segments);
}

/* Reads the program headers, from the core if it has them. */
static void load_begin(struct load *load, struct mapped *file, uint64_t start, int root_fd)
{
	cleanup(closep) int fd = file->head.size ? -1 : mapped_open(file, root_fd);
	cleanup(elf_endp) Elf *elf =
		fd < 0 ? elf_from_bytes(file->head) : elf_begin(fd, ELF_C_READ, NULL);
	GElf_Phdr segment;

	load->file = file;
	load->segments.count = 0;
	for (int i = 0; i < PROGRAM_HEADERS_MAX && gelf_getphdr(elf, i, &segment); i++)
		if (segment.p_type == PT_LOAD)
			vec_push(&load->segments, segment);
	if (load->segments.count)
		load->bias = start - (load->segments.items[0].p_vaddr & -PAGE_BYTES);
}

/* The header by which a loader has mapped the range, or NULL. */
static const GElf_Phdr *load_find_segment(const struct load *load, const struct dump_file *range)
{
	vec_foreach(segment, &load->segments) {
		uint64_t start = load->bias + segment->p_vaddr;

		if (range->start - range->offset == start - segment->p_offset &&
		    range->start >= (start & -PAGE_BYTES) &&
		    range->end - PAGE_BYTES < start + segment->p_filesz)
			return segment;
	}
	return NULL;
}

static uint32_t range_flags(const struct dump *dump, const struct dump_file *range,
			    const GElf_Phdr *loaded)
{
	const struct dump_segment *segment = dump_segment(dump, range->start);
	/* createdump joins neighbours into one segment, with the rights of the first. */
	bool is_joined = segment && loaded && segment->start < range->start;
	uint32_t access = segment && !is_joined ? segment->flags : loaded ? loaded->p_flags : 0;
	/* What was written to is dumped whole. If the core is cut there, the file is no stand-in.
	 */
	bool is_omitted = !segment || segment->dumped < segment->end - segment->start;

	return MAPPING_FILE | (access & PF_X ? MAPPING_EXECUTABLE : 0) |
	       (is_omitted || (loaded && !(loaded->p_flags & PF_W)) ? MAPPING_PRISTINE : 0);
}

static void binaries_add_files(struct binaries *binaries)
{
	const struct dump *dump = binaries->dump;
	const struct dump_file *program = vec_floor(&dump->files, start, dump_auxv(dump, AT_ENTRY));
	cleanup(load_deinit) struct load load = { 0 };

	vec_foreach(range, &dump->files) {
		struct mapped *file = binaries_intern(binaries, range->path);
		const GElf_Phdr *loaded =
			load.file && load.file == file ? load_find_segment(&load, range) : NULL;

		mapped_learn(file, dump, range);
		if (!loaded && !range->offset) {
			load_begin(&load, file, range->start, binaries->root_fd);
			loaded = load_find_segment(&load, range);
		}

		uint32_t flags = range_flags(dump, range, loaded);
		bool is_memory = text_starts_with(file->path, "/memfd:") && !file->build_id;
		/* .NET's generated code is such memory. */
		if (is_memory && flags & MAPPING_EXECUTABLE)
			vec_push(&binaries->mappings,
				 (struct mapping){ .start = range->start,
						   .end = range->end,
						   .flags = MAPPING_EXECUTABLE });
		/* Shared memory, such as a heap, is listed as a deleted file. */
		if (is_memory || (flags == MAPPING_FILE && file->was_deleted && !file->head.size))
			continue;
		/* Such a file goes on changing after the dump, so it stands in for nothing. */
		if (!loaded && runtime_is_counter_file(file->path))
			continue;
		if (program && strcmp(program->path, range->path) == 0)
			flags |= MAPPING_MAIN;
		file->is_code |= flags & MAPPING_EXECUTABLE;
		if (loaded && range->offset > file->last_page)
			file->last_page = range->offset;
		vec_push(&binaries->mappings, (struct mapping){ .start = range->start,
								.end = range->end,
								.offset = range->offset,
								.file.inode = file->number,
								.flags = flags,
								.path = xstrdup(file->path) });
	}
}

static void binaries_add_other_code(struct binaries *binaries)
{
	const struct dump *dump = binaries->dump;
	uint64_t vdso = dump_auxv(dump, AT_SYSINFO_EHDR);

	vec_foreach(segment, &dump->segments) {
		const struct dump_file *file = vec_floor(&dump->files, start, segment->end - 1);
		struct mapping mapping = { .start = segment->start,
					   .end = segment->end,
					   .flags = MAPPING_EXECUTABLE };

		if (segment->start == vdso)
			mapping.flags |= MAPPING_VDSO | MAPPING_FILE;
		if ((segment->flags & PF_X) && !(file && file->end > segment->start))
			vec_push(&binaries->mappings, mapping);
	}
}

static int mapping_compare(const void *left, const void *right)
{
	const struct mapping *a = left, *b = right;

	return (a->start > b->start) - (a->start < b->start);
}

struct binaries *binaries_new(const struct dump *dump, int root_fd)
{
	struct binaries *binaries = xzalloc(sizeof(*binaries));

	binaries->dump = dump;
	binaries->root_fd = root_fd;
	binaries_add_files(binaries);
	binaries_add_other_code(binaries);
	if (binaries->mappings.count)
		qsort(binaries->mappings.items, binaries->mappings.count, sizeof(struct mapping),
		      mapping_compare);
	return binaries;
}

void binaries_free(struct binaries *binaries)
{
	if (!binaries)
		return;
	hash_drain(file, binaries->table) {
		free(file->path);
		free(file->build_id);
		free(file->found_id);
		free(file);
	}
	vec_deinit(&binaries->numbered);
	mapping_list_deinit(&binaries->mappings);
	free(binaries);
}

mapping_list *binaries_mappings(struct binaries *binaries)
{
	return &binaries->mappings;
}

static struct mapped *binaries_file_of(const struct binaries *binaries,
				       const struct mapping *mapping)
{
	return mapping->file.inode ? binaries->numbered.items[mapping->file.inode - 1] : NULL;
}

static int vdso_open(const struct dump *dump, const struct mapping *mapping)
{
	struct cursor bytes = dump_bytes(dump, mapping->start);

	if (bytes.size != mapping->end - mapping->start)
		return -ENODATA;
	return file_from_bytes(bytes.data, bytes.size);
}

int binaries_open(void *context, const struct mapping *mapping)
{
	struct binaries *binaries = context;
	struct mapped *file = binaries_file_of(binaries, mapping);

	return file ? mapped_open(file, binaries->root_fd) : vdso_open(binaries->dump, mapping);
}

void binaries_note_miss(struct binaries *binaries, uint64_t address)
{
	const struct mapping *mapping = vec_floor(&binaries->mappings, start, address);

	if (mapping && address < mapping->end && mapping->file.inode)
		binaries_file_of(binaries, mapping)->is_wanted = true;
}

static char *mapped_problem(const struct mapped *file)
{
	if (file->error != -ESTALE)
		return xasprintf("it cannot be opened (%s); --sysroot says where to look",
				 file->error == -EINVAL ? "not a regular file"
							: strerror(-file->error));
	if (file->build_id && file->found_id)
		return xasprintf("it does not match the core: its build id is %s, and not %s",
				 file->found_id, file->build_id);
	if (file->head.size)
		return xstrdup("it does not match the core, which holds its first page");
	return xstrdup(file->was_deleted ? "it was deleted or replaced while the process ran"
					 : "it does not match the core: it is too short");
}

/* The core knows the build id that is needed, whatever file is there. */
static void binaries_amend_modules(const struct binaries *binaries, json_t *modules)
{
	bool is_whole = binaries->dump->size == binaries->dump->whole_size;
	json_t *module;
	size_t index;
	uint64_t base;

	json_array_foreach(modules, index, module) {
		const struct mapping *mapping =
			json_get_hex(module, "base", &base)
				? vec_floor(&binaries->mappings, start, base)
				: NULL;
		struct mapped *file = mapping && mapping->start == base
					      ? binaries_file_of(binaries, mapping)
					      : NULL;

		if (!file)
			continue;

		bool is_unavailable = json_object_get(module, "unavailable");
		file->is_judged |= is_unavailable || (is_whole && mapping->flags & MAPPING_JUDGED);
		if (!file->error || !is_unavailable)
			continue;

		cleanup(freep) char *problem = mapped_problem(file);
		json_set_text(module, "unavailable", problem);
		json_set_text(module, "build_id", file->build_id);
	}
}

void binaries_explain(const struct binaries *binaries, uint64_t core_time_s, json_t *report)
{
	json_t *process = json_object_get(report, "process");
	size_t unused = 0;

	binaries_amend_modules(binaries, json_object_get(report, "modules"));
	hash_foreach(file, binaries->table) {
		bool differs = file->error == -ESTALE && file->head.size;

		if (!file->error && file->is_wanted && !file->head.size && !file->is_judged &&
		    file->mtime_s > core_time_s)
			report_warn(report, "module-unverified",
				    "%s is newer than the core, which holds nothing to check it by",
				    file->path);
		if (!file->error || !(file->is_code || file->is_wanted || differs))
			continue;

		cleanup(freep) char *problem = mapped_problem(file);
		if (unused++ < WARNINGS_MAX)
			report_warn(report,
				    file->error == -ESTALE ? "module-mismatch" : "module-missing",
				    "%s is not used: %s", file->path, problem);
		/* That file may be a runtime. */
		if (file->is_code &&
		    member_equals(json_object_get(process, "runtime"), "name", "native"))
			json_object_del(process, "runtime");
	}
	if (unused > WARNINGS_MAX)
		report_warn(report, "module-missing", "%zu more files are not used",
			    unused - WARNINGS_MAX);
}
