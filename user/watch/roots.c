#include "watch/roots.h"

#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/pidfd.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/lock.h"
#include "kernel/proc.h"

#define GRACE_NS (2 * NS_PER_S)

struct held_root {
	uint64_t key;
	struct root root;
	int pid_fd;
	uint64_t due_ns;
	UT_hash_handle hh;
};

struct roots {
	struct kernel *kernel;
	int ends_fd; /* an epoll set of the processes */
	pthread_mutex_t lock;
	struct held_root *table;
};

struct root root_open(int proc_fd)
{
	cleanup(closep) int thread_fd = proc_open_thread(proc_fd);
	int namespace_fd = openat(thread_fd, "ns/mnt", O_RDONLY | O_CLOEXEC);

	return (struct root){ openat(thread_fd, "root", O_PATH | O_DIRECTORY | O_CLOEXEC),
			      namespace_fd };
}

void root_deinit(struct root *root)
{
	closep(&root->fd);
	closep(&root->namespace_fd);
	*root = (struct root){ -1, -1 };
}

struct roots *roots_new(struct kernel *kernel)
{
	struct roots *roots = xzalloc(sizeof(*roots));

	*roots = (struct roots){ kernel, epoll_create1(EPOLL_CLOEXEC), PTHREAD_MUTEX_INITIALIZER,
				 NULL };
	return roots;
}

static void held_root_free(struct held_root *held)
{
	root_deinit(&held->root);
	closep(&held->pid_fd);
	free(held);
}
DEFINE_CLEANUP(struct held_root *, held_root_free)

void roots_free(struct roots *roots)
{
	if (!roots)
		return;
	hash_drain(held, roots->table)
		held_root_free(held);
	closep(&roots->ends_fd);
	free(roots);
}

static struct held_root *roots_find(const struct roots *roots, uint64_t key)
{
	struct held_root *held;

	HASH_FIND(hh, roots->table, &key, sizeof(key), held);
	return held;
}

/* Any folder is safe under any key, since a file counts only once its identity is checked. */
void roots_add(struct roots *roots, uint64_t key, uint32_t pid)
{
	cleanup(closep) int proc_fd = proc_open_any(pid);
	cleanup(held_root_freep) struct held_root *held = xzalloc(sizeof(*held));
	struct epoll_event end = { EPOLLIN | EPOLLONESHOT, { .u64 = key } };

	*held = (struct held_root){
		key, root_open(proc_fd), pidfd_open(pid, 0), UINT64_MAX, { 0 }
	};

	lock_scope(&roots->lock);
	if (held->root.fd < 0 || roots_find(roots, key) || HASH_COUNT(roots->table) >= ROOTS_MAX ||
	    epoll_ctl(roots->ends_fd, EPOLL_CTL_ADD, held->pid_fd, &end))
		return;
	kernel_set_root(roots->kernel, key, true);
	HASH_ADD(hh, roots->table, key, sizeof(key), held);
	take_ptr(held);
}

struct root roots_open(struct roots *roots, uint64_t key)
{
	if (!roots)
		return (struct root){ -1, -1 };

	lock_scope(&roots->lock);
	const struct held_root *held = roots_find(roots, key);
	return (struct root){ held ? fcntl(held->root.fd, F_DUPFD_CLOEXEC, 0) : -1,
			      held ? fcntl(held->root.namespace_fd, F_DUPFD_CLOEXEC, 0) : -1 };
}

bool roots_review(struct roots *roots)
{
	uint64_t now_ns = clock_now_ns();
	struct epoll_event end;

	lock_scope(&roots->lock);
	while (epoll_wait(roots->ends_fd, &end, 1, 0) == 1) {
		struct held_root *held = roots_find(roots, end.data.u64);

		if (held)
			held->due_ns = now_ns + GRACE_NS;
	}
	hash_foreach(held, roots->table)
		if (held->due_ns <= now_ns)
			return true;
	return false;
}

static struct held_root *roots_take_due(struct roots *roots)
{
	uint64_t now_ns = clock_now_ns();

	lock_scope(&roots->lock);
	hash_foreach(held, roots->table) {
		if (held->due_ns <= now_ns) {
			HASH_DEL(roots->table, held);
			kernel_set_root(roots->kernel, held->key, false);
			return held;
		}
	}
	return NULL;
}

/* The last close of a namespace unmounts all that is in it. */
void roots_release(struct roots *roots)
{
	for (struct held_root *held; (held = roots_take_due(roots));)
		held_root_free(held);
}
