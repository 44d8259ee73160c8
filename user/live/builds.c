#include "live/builds.h"

#include <sys/stat.h>

#include "base/hash.h"
#include "base/lock.h"
#include "live/maps.h"

#define FILES_MAX 16384 /* past which only runtimes are remembered */

struct known_file {
	struct {
		uint64_t device, inode, size, changed_s, changed_ns;
	} key;
	struct runtime_build *build; /* NULL for any other file */
	UT_hash_handle hh;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct known_file *known_files;

static const struct known_file *known_find(const struct known_file *file)
{
	struct known_file *found;

	lock_scope(&lock);
	HASH_FIND(hh, known_files, &file->key, sizeof(file->key), found);
	return found;
}

/* Two threads may examine one file at once, and then both results are kept. */
static void known_add(const struct known_file *file)
{
	lock_scope(&lock);
	if (!file->build && HASH_COUNT(known_files) >= FILES_MAX)
		return;

	struct known_file *copy = xmemdup(file, sizeof(*file));
	HASH_ADD(hh, known_files, key, sizeof(copy->key), copy);
}

static const struct runtime_build *file_inspect(int fd)
{
	cleanup(binary_freep) struct binary *binary = NULL;
	struct stat status;

	if (fd < 0 || fstat(fd, &status))
		return NULL;

	struct known_file file = { .key = { status.st_dev, status.st_ino, status.st_size,
					    status.st_ctim.tv_sec, status.st_ctim.tv_nsec } };
	const struct known_file *known = known_find(&file);
	if (known)
		return known->build;
	file.build = binary_open(fd, &binary) ? NULL : runtime_build_new(binary);
	known_add(&file);
	return file.build;
}

const struct mapping *builds_find(int thread_fd, const mapping_list *mappings,
				  const struct runtime_build **ret)
{
	const uint32_t code = MAPPING_FILE | MAPPING_EXECUTABLE;

	vec_foreach(mapping, mappings) {
		if ((mapping->flags & code) != code)
			continue;

		cleanup(closep) int fd = maps_open_file(thread_fd, mapping);
		const struct runtime_build *build = file_inspect(fd);
		if (build) {
			*ret = build;
			return mapping;
		}
	}
	return NULL;
}
