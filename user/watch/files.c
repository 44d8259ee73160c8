#include "watch/files.h"

#include <elf.h>
#include <sys/stat.h>

#include "base/hash.h"
#include "base/lock.h"
#include "native/abort_message.h"
#include "native/tls.h"

#define KEY_SIZE offsetof(struct mapped_file, head_hash)
#define HEAD_BYTES 4096

struct entry {
	struct mapped_file file;
	struct runtime_build *build;
	uint32_t kernel_device; /* as its mappings have it; 0 until one is seen */
	unsigned users;
	pthread_mutex_t examining;
	bool examined;
	bool in_kernel; /* it has recipes there, so it is remembered when its last user is gone */
	UT_hash_handle hh;
};

struct files {
	struct kernel *kernel;
	struct probe_needs needs;
	pthread_mutex_t lock;
	struct entry *table;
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

static int entry_register_build(struct files *files, struct entry *entry)
{
	struct runtime_build *build = entry->build;
	uint64_t cookie =
		__atomic_fetch_add(&files->next_cookie, build->sites.count, __ATOMIC_RELAXED);
	int err = kernel_add_book(files->kernel, &entry->file.id, &build->book);

	entry->file.first_cookie = cookie;
	vec_foreach(site, &build->sites) {
		site->file = entry->file.id;
		err = err ?: kernel_add_site(files->kernel, cookie++, site);
	}
	return err;
}

static void entry_examine(struct files *files, struct entry *entry)
{
	cleanup(binary_freep) struct binary *binary = NULL;
	struct recipe_book book = { .code_tables = RECIPE_NONE };

	lock_scope(&entry->examining);
	if (entry->examined || binary_open(entry->file.fd, &binary))
		return;
	entry->examined = true;
	entry->build = runtime_build_new(binary);
	entry->file.build = entry->build;
	if (!entry->build) {
		entry->in_kernel = (abort_message_write_recipe(binary, &book) ||
				    tls_write_recipe(binary, &book)) &&
				   !kernel_add_book(files->kernel, &entry->file.id, &book);
	} else if (!entry->build->refusal) {
		if (entry->build->ops->find_sites)
			entry->build->ops->find_sites(binary, entry->build);
		if (files->needs.code)
			entry->build->ops->follow_code(binary, entry->build);
		if (files->needs.events)
			entry->build->ops->follow_events(binary, entry->build);
		if (files->needs.compilations)
			entry->build->ops->follow_compilations(binary, entry->build);
		entry->in_kernel = true;
		if (entry_register_build(files, entry))
			entry->build->refusal =
				xstrdup("too many different runtimes have been seen");
	}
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
	}
	if (mapping)
		entry->kernel_device = mapping->device;
	if (entry->users++ == 0)
		entry->file.fd = take_fd(spare);
	return entry;
}

/* Returns 0 unless it is an ELF file, or one that a runtime needs. */
static uint64_t head_hash(int fd)
{
	char head[HEAD_BYTES];
	ssize_t size = pread(fd, head, sizeof(head), 0);

	if (size < SELFMAG ||
	    (memcmp(head, ELFMAG, SELFMAG) != 0 && !runtime_needs_file(head, size)))
		return 0;
	return XXH3_64bits(head, size) | 1;
}

bool mapped_file_has_changed(const struct mapped_file *file)
{
	return head_hash(file->fd) != file->head_hash;
}

const struct mapped_file *files_adopt(struct files *files, int fd, const struct mapping *mapping)
{
	struct mapped_file file = { .fd = fd, .head_hash = head_hash(fd) };
	struct stat status;

	if (!file.head_hash || file_get_id(fd, &file.id) || fstat(fd, &status)) {
		close(fd);
		return NULL;
	}
	file.device = status.st_dev;

	struct entry *entry = files_use(files, &file, mapping);
	entry_examine(files, entry);
	return &entry->file;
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

	if (!entry)
		return NULL;
	entry_examine(files, entry);
	return &entry->file;
}

/* Returns the descriptor of a file that has lost its last user, or -1. */
static int files_drop(struct files *files, struct entry *entry)
{
	lock_scope(&files->lock);
	if (--entry->users)
		return -1;

	int fd = take_fd(entry->file.fd);
	if (!entry->in_kernel) {
		HASH_DEL(files->table, entry);
		entry_free(entry);
	}
	return fd;
}

/* A close can block, so it comes after the lock. */
void files_release(struct files *files, const struct mapped_file *file)
{
	int fd = file ? files_drop(files, (struct entry *)file) : -1;

	closep(&fd);
}
