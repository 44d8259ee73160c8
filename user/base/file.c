#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/alloc.h"
#include "base/broker.h"

/* Opening a FIFO or a device has effects, so the type is checked on an O_PATH descriptor. */
static int reopen_regular(int opened)
{
	cleanup(closep) int path_fd = opened;
	struct stat status;
	char link[32];

	if (path_fd < 0 || fstat(path_fd, &status))
		return -errno;
	if (!S_ISREG(status.st_mode))
		return -EINVAL;

	snprintf(link, sizeof(link), "/proc/self/fd/%d", path_fd);
	int fd = open(link, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	return fd < 0 ? -errno : fd;
}

static int open_below(int root_fd, const char *path, uint64_t refused)
{
	struct open_how how = { .flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT | refused };

	return reopen_regular(syscall(SYS_openat2, root_fd, path, &how, sizeof(how)));
}

int file_open_in_root(int root_fd, const char *path)
{
	if (fd_is_broker(root_fd))
		return broker_open(root_fd, path);
	return open_below(root_fd, path, RESOLVE_NO_SYMLINKS);
}

int file_open_in_sysroot(int root_fd, const char *path)
{
	return open_below(root_fd, path, RESOLVE_NO_MAGICLINKS);
}

int file_open_regular(int dir_fd, const char *path)
{
	return reopen_regular(openat(dir_fd, path, O_PATH | O_CLOEXEC));
}

int file_from_bytes(const void *data, size_t size)
{
	cleanup(closep) int fd = memfd_create("bytes", MFD_CLOEXEC);

	if (fd < 0)
		return -errno;
	return write(fd, data, size) == (ssize_t)size ? take_fd(fd) : -EIO;
}

int file_get_id(int fd, struct file_id *ret)
{
	struct stat status;

	if (fstat(fd, &status))
		return -errno;
	*ret = (struct file_id){ status.st_ino, status.st_size, status.st_mtime };
	return 0;
}

bool file_id_equal(const struct file_id *a, const struct file_id *b)
{
	return memcmp(a, b, sizeof(*a)) == 0;
}

int file_require_id(int fd, const struct file_id *id)
{
	struct file_id found;

	if (fd < 0 || (file_get_id(fd, &found) == 0 && file_id_equal(&found, id)))
		return fd;
	close(fd);
	return -ESTALE;
}

int file_view_init(int fd, struct file_view *ret)
{
	struct stat status;

	if (fstat(fd, &status))
		return -errno;

	void *data = mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
	if (data == MAP_FAILED)
		return -errno;
	*ret = (struct file_view){ data, status.st_size };
	return 0;
}

int file_view_copy(int fd, size_t size_max, struct file_view *ret)
{
	struct stat status;

	if (fstat(fd, &status))
		return -errno;
	if ((uint64_t)status.st_size > size_max)
		return -EFBIG;
	if (!status.st_size)
		return -ENODATA;

	void *data = mmap(NULL, status.st_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
			  -1, 0);
	if (data == MAP_FAILED)
		return -errno;
	if (pread(fd, data, status.st_size, 0) != status.st_size) {
		munmap(data, status.st_size);
		return -EIO;
	}
	*ret = (struct file_view){ data, status.st_size };
	return 0;
}

void file_view_deinit(struct file_view *view)
{
	if (view->data)
		munmap((void *)view->data, view->size);
	*view = (struct file_view){};
}

int file_write(int fd, const void *data, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t part =
			TEMP_FAILURE_RETRY(write(fd, (const char *)data + done, size - done));

		if (part < 0)
			return -errno;
		done += part;
	}
	return 0;
}

const char *file_scratch_folder(void)
{
	const char *folder = getenv("TMPDIR");

	return folder && *folder ? folder : "/var/tmp";
}

int file_open_scratch(void)
{
	cleanup(freep) char *path = xasprintf("%s/jitscope-XXXXXX", file_scratch_folder());
	int fd = mkostemp(path, O_CLOEXEC);

	if (fd < 0)
		return -errno;
	unlink(path);
	return fd;
}

int folder_make(const char *path, mode_t mode)
{
	cleanup(freep) char *above = xstrdup(path);

	for (char *slash = above; *slash && (slash = strchr(slash + 1, '/')) && slash[1];
	     *slash = '/') {
		*slash = '\0';
		if (mkdir(above, 0755) && errno != EEXIST)
			return -errno;
	}
	if (mkdir(path, mode) && errno != EEXIST)
		return -errno;

	int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	return fd < 0 ? -errno : fd;
}

char *file_find_program(const char *program)
{
	cleanup(freep) char *dirs = xstrdup(getenv("PATH") ?: "/bin:/usr/bin");
	char *rest = dirs, *dir;

	if (strchr(program, '/'))
		return xstrdup(program);
	while ((dir = strsep(&rest, ":"))) {
		cleanup(freep) char *path = xasprintf("%s/%s", *dir ? dir : ".", program);

		if (access(path, X_OK) == 0)
			return take_ptr(path);
	}
	return NULL;
}
