#include "watch/files.h"

#include <elf.h>
#include <errno.h>
#include <sys/stat.h>
#include <utlist.h>

#include "base/hash.h"
#include "base/lock.h"
#include "base/log.h"
#include "base/redaction.h"

#define KEY_SIZE offsetof(struct mapped_file, fd)
#define HEAD_BYTES 4096

/* A file with no user is closed. What was learnt of it is kept, for this many of each sort. */
#define IDLE_MAX 256

struct entry {
	struct mapped_file file;
	struct runtime_build *build;
	uint32_t kernel_device; /* as its mappings have it; 0 until one is seen */
	unsigned users;
	pthread_mutex_t examining;
	bool in_kernel;		   /* it has recipes there */
	struct entry *next, *prev; /* among the idle ones */
	UT_hash_handle hh;
};

struct files {
	struct kernel *kernel;
	struct probe_needs needs;
	pthread_mutex_t lock;
	struct entry *table;
	struct idle_list {
		struct entry *oldest;
		size_t count;
	} idle[2]; /* by `in_kernel`, so that a stream of new programs pushes out no runtime */
	uint64_t next_cookie;
};

static void entry_free(struct entry *entry)
{
	closep(&entry->file.fd);
	runtime_build_free(entry->build);
	free(entry);
}

struct files *files_new(struct kernel *kernel, struct probe_needs needs)
{
	struct files *files = xzalloc(sizeof(*files));

	files->kernel = kernel;
	files->needs = needs;
	pthread_mutex_init(&files->lock, NULL);
	return files;
}

void files_free(struct files *files)
{
	if (!files)
		return;
	hash_drain(entry, files->table)
		entry_free(entry);
	free(files);
}

/* The kernel knows a book by the file's id, which the mounts of one image share. */
static const struct entry *files_find_twin(const struct files *files, const struct entry *entry)
{
	hash_foreach(other, files->table)
		if (other != entry && other->in_kernel &&
		    file_id_equal(&other->file.id, &entry->file.id))
			return other;
	return NULL;
}

/* The first book stays: a later file with the same id may have been made to replace it. */
static int entry_register(struct files *files, struct entry *entry, const struct recipe_book *book)
{
	lock_scope(&files->lock);
	const struct entry *twin = files_find_twin(files, entry);
	int err = !twin ? kernel_set_book(files->kernel, &entry->file.id, book)
		  : twin->file.head_hash == entry->file.head_hash ? 0
								  : -EEXIST;

	entry->in_kernel = !err;
	entry->file.first_cookie = files->next_cookie;
	if (!entry->build)
		return err;
	vec_foreach(site, &entry->build->sites) {
		site->file = entry->file.id;
		err = err ?: kernel_set_site(files->kernel, files->next_cookie, site);
		files->next_cookie++;
	}
	return err;
}

/* Call it with the lock. BPF announces the file again when it is next mapped. */
static void entry_forget(struct files *files, struct entry *entry)
{
	HASH_DEL(files->table, entry);
	if (entry->in_kernel && !files_find_twin(files, entry))
		kernel_set_book(files->kernel, &entry->file.id, NULL);
	for (size_t i = 0; entry->in_kernel && entry->build && i < entry->build->sites.count; i++)
		kernel_set_site(files->kernel, entry->file.first_cookie + i, NULL);
	if (entry->in_kernel)
		kernel_set_file_kind(files->kernel,
				     &(struct file_key){ entry->file.id, entry->kernel_device },
				     NULL);
	entry_free(entry);
}

void files_examine(struct files *files, const struct mapped_file *file, const char *path)
{
	struct entry *entry = (struct entry *)file;
	struct inspection found;

	lock_scope(&entry->examining);
	if (entry->file.is_examined)
		return;

	int err = inspection_run(entry->file.fd, files->needs, &found);
	if (err == -EBADMSG)
		log_line("%s counts as no runtime, since reading it failed or took too long",
			 redaction_path(path));
	entry->build = found.build;
	if (found.book)
		entry_register(files, entry, found.book);
	if (found.build && !found.build->refusal)
		err = entry_register(files, entry, &found.build->book);
	if (found.build && err)
		found.build->refusal = xstrdup(
			err == -EEXIST ? "another runtime's file has the same inode, size and time"
				       : "too many different runtimes are running");
	free(found.book);
	entry->file.build = found.build;
	entry->file.is_examined = err != -EAGAIN;
}

/* Counts one more user of the file, and takes over its descriptor. */
static struct entry *files_use(struct files *files, const struct mapped_file *file,
			       const struct mapping *mapping)
{
	cleanup(closep) int spare = file->fd;
	struct entry *entry;

	lock_scope(&files->lock);
	HASH_FIND(hh, files->table, file, KEY_SIZE, entry);
	if (!entry) {
		entry = xzalloc(sizeof(*entry));
		entry->file = *file;
		pthread_mutex_init(&entry->examining, NULL);
		HASH_ADD(hh, files->table, file, KEY_SIZE, entry);
	} else if (!entry->users) {
		DL_DELETE(files->idle[entry->in_kernel].oldest, entry);
		files->idle[entry->in_kernel].count--;
	}
	if (mapping)
		entry->kernel_device = mapping->device;
	if (entry->users++ == 0)
		entry->file.fd = take_fd(spare);
	return entry;
}

/* Returns 0 unless it is an ELF file, or one that a runtime needs. */
static uint64_t head_hash(int fd, bool *ret_is_elf)
{
	char head[HEAD_BYTES];
	ssize_t size = pread(fd, head, sizeof(head), 0);

	*ret_is_elf = size >= SELFMAG && memcmp(head, ELFMAG, SELFMAG) == 0;
	if (!*ret_is_elf && (size < SELFMAG || !runtime_needs_file(head, size)))
		return 0;
	return XXH3_64bits(head, size) | 1;
}

bool mapped_file_has_changed(const struct mapped_file *file)
{
	return head_hash(file->fd, &(bool){ false }) != file->head_hash;
}

const struct mapped_file *files_adopt(struct files *files, int fd, const struct mapping *mapping)
{
	bool is_elf;
	struct mapped_file file = { .fd = fd, .head_hash = head_hash(fd, &is_elf) };
	struct stat status;

	if (!file.head_hash || file_get_id(fd, &file.id) || fstat(fd, &status)) {
		close(fd);
		return NULL;
	}
	file.device = status.st_dev;
	file.is_examined = !is_elf;
	return &files_use(files, &file, mapping)->file;
}

static struct entry *files_use_held(struct files *files, const struct mapping *mapping)
{
	lock_scope(&files->lock);
	hash_foreach(entry, files->table) {
		if (entry->users && entry->kernel_device == mapping->device &&
		    file_id_equal(&entry->file.id, &mapping->file)) {
			entry->users++;
			return entry;
		}
	}
	return NULL;
}

const struct mapped_file *files_share(struct files *files, const struct mapping *mapping)
{
	struct entry *entry = files_use_held(files, mapping);

	return entry ? &entry->file : NULL;
}

/* Returns the descriptor of a file that has lost its last user, or -1. */
static int files_drop(struct files *files, struct entry *entry)
{
	lock_scope(&files->lock);
	if (--entry->users)
		return -1;

	struct idle_list *idle = &files->idle[entry->in_kernel];
	int fd = take_fd(entry->file.fd);

	DL_APPEND(idle->oldest, entry);
	if (++idle->count > IDLE_MAX) {
		struct entry *oldest = idle->oldest;

		DL_DELETE(idle->oldest, oldest);
		idle->count--;
		entry_forget(files, oldest);
	}
	return fd;
}

/* A close can block, so it comes after the lock. */
void files_release(struct files *files, const struct mapped_file *file)
{
	int fd = file ? files_drop(files, (struct entry *)file) : -1;

	closep(&fd);
}
