#include "memory/live.h"

#include <errno.h>
#include <fcntl.h>

#include "base/alloc.h"

static size_t live_read(struct memory *memory, uint64_t address, void *buffer, size_t size)
{
	ssize_t got = pread(((struct live_memory *)memory)->fd, buffer, size, address);

	return got < 0 ? 0 : got;
}

int live_memory_init(int proc_fd, struct live_memory *ret)
{
	int fd = openat(proc_fd, "mem", O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return -errno;
	*ret = (struct live_memory){ { .read = live_read }, fd };
	return 0;
}

void live_memory_deinit(struct live_memory *live)
{
	closep(&live->fd);
	live->fd = -1;
}

/* Where a living process has nothing mapped a read fails, but it never meets the end of the file.
 */
bool live_memory_is_gone(const struct live_memory *live)
{
	char byte;

	return pread(live->fd, &byte, 1, 0) == 0;
}
