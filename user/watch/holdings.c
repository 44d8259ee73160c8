#include "watch/holdings.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>

#include "base/text.h"
#include "kernel/proc.h"

#define HOLDINGS_MAX 8192
#define LISTS_MISSED_MAX 2 /* a file is announced before it is mapped, so one list may lack it */

struct holding {
	struct file_id id;
	const struct mapped_file *file;
	int error; /* why `file` is NULL */
	unsigned lists_missed;
	UT_hash_handle hh;
};

/* Any root is safe, since a file counts only once its identity is checked. */
static void holdings_update_root(struct holdings *holdings)
{
	struct root root = root_open(holdings->proc_fd);

	if (root.fd < 0 && holdings->root.fd >= 0)
		return root_deinit(&root);
	root_deinit(&holdings->root);
	holdings->root = root;
	if (root.fd < 0)
		holdings->root.fd = open("/", O_PATH | O_DIRECTORY | O_CLOEXEC);
}

void holdings_init(struct files *files, int proc_fd, struct root spare, struct holdings *ret)
{
	*ret = (struct holdings){ .files = files, .proc_fd = proc_fd, .root = spare };
	holdings_update_root(ret);
}

void holdings_deinit(struct holdings *holdings)
{
	hash_drain(holding, holdings->table) {
		files_release(holdings->files, holding->file);
		free(holding);
	}
	root_deinit(&holdings->root);
}

static int open_by_path(const struct holdings *holdings, const struct mapping *mapping)
{
	if (!mapping->path)
		return -ENOENT;
	return file_require_id(file_open_in_root(holdings->root.fd, mapping->path), &mapping->file);
}

static int open_by_mapping(const struct holdings *holdings, const struct mapping *mapping)
{
	cleanup(closep) int thread_fd = proc_open_thread(holdings->proc_fd);
	cleanup(freep) char *name =
		xasprintf("map_files/%" PRIx64 "-%" PRIx64, mapping->start, mapping->end);

	if (thread_fd < 0)
		return -ENOENT;
	return file_require_id(
		file_open_regular(thread_fd, mapping->flags & MAPPING_MAIN ? "exe" : name),
		&mapping->file);
}

static int holdings_open_file(struct holdings *holdings, const struct mapping *mapping)
{
	int fd = open_by_path(holdings, mapping);

	if (fd >= 0)
		return fd;
	holdings_update_root(holdings);
	fd = open_by_path(holdings, mapping);
	return fd >= 0 ? fd : open_by_mapping(holdings, mapping);
}

static struct holding *holdings_find(const struct holdings *holdings, const struct file_id *id)
{
	struct holding *holding;

	HASH_FIND(hh, holdings->table, id, sizeof(*id), holding);
	return holding;
}

/* Whether the mapping shows a file that was opened when it held another build. */
static bool holdings_overwritten(const struct holdings *holdings, const struct mapping *mapping)
{
	struct file_id now;

	hash_foreach(old, holdings->table)
		if (old->file && old->id.inode == mapping->file.inode &&
		    file_get_id(old->file->fd, &now) == 0 && file_id_equal(&now, &mapping->file) &&
		    mapped_file_has_changed(old->file))
			return true;
	return false;
}

/* A runtime loads its libraries just when its probes and its tables are most urgent. */
static bool holdings_want_examined(const struct holdings *holdings, const struct mapping *mapping)
{
	const char *name = text_basename(mapping->path ?: "");

	return (!holdings->has_runtime && mapping->file.size >= RUNTIME_BYTES_MIN) ||
	       text_starts_with(name, "ld-") || text_starts_with(name, "libc.so") ||
	       text_starts_with(name, "libc-");
}

static void holding_load(struct holdings *holdings, struct holding *holding,
			 const struct mapping *mapping)
{
	/* One that is only about to be mapped is the new build, and meant to be. */
	if (mapping->start && holdings_overwritten(holdings, mapping)) {
		holding->error = -ETXTBSY;
		return;
	}

	int fd = holdings_open_file(holdings, mapping);
	holding->file = fd < 0 ? files_share(holdings->files, mapping)
			       : files_adopt(holdings->files, fd, mapping);
	holding->error = fd < 0 ? fd : -ENOEXEC;
	if (holding->file && holdings_want_examined(holdings, mapping))
		files_examine(holdings->files, holding->file, mapping->path);
	holdings->has_runtime |= holding->file && holding->file->build;
}

const struct mapped_file *holdings_add(struct holdings *holdings, const struct mapping *mapping)
{
	struct holding *holding = holdings_find(holdings, &mapping->file);

	if (!(mapping->flags & MAPPING_FILE) ||
	    (!holding && HASH_COUNT(holdings->table) >= HOLDINGS_MAX))
		return NULL;
	if (!holding) {
		holding = xzalloc(sizeof(*holding));
		holding->id = mapping->file;
		HASH_ADD(hh, holdings->table, id, sizeof(holding->id), holding);
	}
	holding->lists_missed = 0;
	if (!holding->file && holding->error != -ENOEXEC && holding->error != -ETXTBSY)
		holding_load(holdings, holding, mapping);
	return holding->file;
}

void holdings_prune(struct holdings *holdings)
{
	struct holding *holding, *next;

	HASH_ITER(hh, holdings->table, holding, next) {
		if (holding->lists_missed++ < LISTS_MISSED_MAX ||
		    (holding->file && holding->file->build))
			continue;
		HASH_DEL(holdings->table, holding);
		files_release(holdings->files, holding->file);
		free(holding);
	}
}

int holdings_open(void *holdings, const struct mapping *mapping)
{
	const struct holding *holding = holdings_find(holdings, &mapping->file);

	if (!holding || !holding->file)
		return holding ? holding->error : -EMFILE;

	int fd = fcntl(holding->file->fd, F_DUPFD_CLOEXEC, 0);
	return fd < 0 ? -errno : fd;
}

void holdings_list_descriptors(const struct holdings *holdings, fd_list *list)
{
	hash_foreach(holding, holdings->table)
		if (holding->file)
			vec_push(list, holding->file->fd);
}
