#include "memory/live.h"

#include <errno.h>
#include <fcntl.h>

#include "base/alloc.h"

static size_t live_read(struct memory *memory, uint64_t address, void *buffer, size_t size)
{
	ssize_t got = pread(((struct live_memory *)memory)->fd, buffer, size, address);

	return got < 0 ? 0 : got;
}

static bool live_gather(struct memory *memory, const struct iovec *ranges, size_t count,
			void *buffer, size_t size)
{
	return process_vm_readv(((struct live_memory *)memory)->pid,
				&(struct iovec){ buffer, size }, 1, ranges, count,
				0) == (ssize_t)size;
}

int live_memory_init(int proc_fd, struct live_memory *ret)
{
	int fd = openat(proc_fd, "mem", O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return -errno;
	*ret = (struct live_memory){ { .read = live_read }, .fd = fd };
	return 0;
}

void live_memory_allow_gather(struct live_memory *live, uint32_t pid)
{
	live->memory.gather = live_gather;
	live->pid = (pid_t)pid;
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
