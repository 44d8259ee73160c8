#include "live/builds.h"

#include <errno.h>
#include <sys/stat.h>

#include "base/hash.h"
#include "base/lock.h"
#include "live/maps.h"
#include "runtime/inspection.h"

#define FILES_MAX 16384 /* past which only runtimes are remembered */
#define BUILDS_MAX 4096

struct known_file {
	struct {
		uint64_t device, inode, size, changed_s, changed_ns;
	} key;
	struct runtime_build *build; /* NULL for any other file */
	UT_hash_handle hh;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct known_file *known_files;
static uint64_t build_count;

static const struct known_file *known_find(const struct known_file *file)
{
	struct known_file *found;

	lock_scope(&lock);
	HASH_FIND(hh, known_files, &file->key, sizeof(file->key), found);
	return found;
}

/* Two threads may examine one file at once, and then both results are kept. */
static bool known_add(const struct known_file *file)
{
	lock_scope(&lock);
	if (file->build ? build_count++ >= BUILDS_MAX : HASH_COUNT(known_files) >= FILES_MAX) {
		runtime_build_free(file->build);
		return false;
	}

	struct known_file *copy = xmemdup(file, sizeof(*file));
	HASH_ADD(hh, known_files, key, sizeof(copy->key), copy);
	return true;
}

static const struct runtime_build *file_inspect(int fd)
{
	struct inspection found;
	struct stat status;

	if (fd < 0 || fstat(fd, &status) || status.st_size < RUNTIME_BYTES_MIN)
		return NULL;

	struct known_file file = { .key = { status.st_dev, status.st_ino, status.st_size,
					    status.st_ctim.tv_sec, status.st_ctim.tv_nsec } };
	const struct known_file *known = known_find(&file);
	if (known)
		return known->build;
	if (inspection_run(fd, (struct probe_needs){ 0 }, &found) == -EAGAIN)
		return NULL;
	file.build = found.build;
	return known_add(&file) ? file.build : NULL;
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
