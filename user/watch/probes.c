#include "watch/probes.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/clock.h"

#define QUIET_NS (2 * NS_PER_S)
#define POSTPONE_MAX_NS (30 * NS_PER_S)

static _Atomic uint64_t last_attach_ns;

static int probes_keep(struct probes *probes, int link, uint64_t wanted_by)
{
	if (link >= 0)
		vec_push(&probes->links, (struct probe_link){ link, wanted_by });
	return link < 0 ? link : 0;
}

/* The sites that the same needs want come and go together. */
static int probes_add_group(struct kernel *kernel, uint32_t pid, uint64_t wanted_by,
			    struct probes *probes)
{
	const struct mapped_file *file = probes->file;
	const struct runtime_build *build = file->build;
	cleanup(freep) uint64_t *offsets = xzalloc(build->sites.count * sizeof(*offsets));
	cleanup(freep) uint64_t *cookies = xzalloc(build->sites.count * sizeof(*cookies));
	size_t count = 0;
	int err = -EOPNOTSUPP;

	vec_foreach(site, &build->sites) {
		if (site->wanted_by != wanted_by)
			continue;
		offsets[count] = site->address - build->book.text_shift;
		cookies[count++] = file->first_cookie + (site - build->sites.items);
	}
	/* A set is removed at once, and does not hold up the next attach while that lasts. */
	if (probes->tid == pid)
		err = probes_keep(
			probes,
			kernel_attach_uprobe_set(kernel, pid, file->fd, offsets, cookies, count),
			wanted_by);
	probes->are_sets = err != -EOPNOTSUPP;
	if (probes->are_sets)
		return err;
	err = 0;
	for (size_t i = 0; i < count && !err; i++)
		err = probes_keep(
			probes,
			kernel_attach_uprobe(kernel, probes->tid, file->fd, offsets[i], cookies[i]),
			wanted_by);
	return err;
}

static bool probes_have_group(const struct probes *probes, uint64_t wanted_by)
{
	vec_foreach(link, &probes->links)
		if (link->wanted_by == wanted_by)
			return true;
	return false;
}

static int probes_add_wanted(struct kernel *kernel, uint32_t pid, struct probes *probes)
{
	int err = 0;

	vec_foreach(site, &probes->file->build->sites)
		if (!err && (!site->wanted_by || site->wanted_by & probes->needs) &&
		    !probes_have_group(probes, site->wanted_by))
			err = probes_add_group(kernel, pid, site->wanted_by, probes);
	return err;
}

int probes_attach(struct kernel *kernel, const struct mapped_file *file, uint32_t pid, uint32_t tid,
		  uint64_t needs, struct probes *probes)
{
	if (!file->build->sites.count)
		return -ENOENT;
	*probes = (struct probes){ .file = file, .tid = tid, .needs = needs };

	int err = probes_add_wanted(kernel, pid, probes);
	if (err) {
		probes_release(probes);
		probes->file = NULL;
		return err;
	}
	probes->attached_ns = clock_now_ns();
	last_attach_ns = probes->attached_ns;
	return 0;
}

static void probes_drop_unwanted(struct probes *probes, uint64_t needs)
{
	struct probes unwanted = { 0 };
	size_t kept = 0;

	vec_foreach(link, &probes->links) {
		if (link->wanted_by && !(link->wanted_by & needs))
			vec_push(&unwanted.links, *link);
		else
			probes->links.items[kept++] = *link;
	}
	probes->links.count = kept;
	probes_release(&unwanted);
}

int probes_adjust(struct kernel *kernel, uint32_t pid, uint64_t needs, struct probes *probes)
{
	if (!probes->tid || probes->needs == needs)
		return 0;
	probes->needs = needs;

	int err = probes_add_wanted(kernel, pid, probes);
	probes_drop_unwanted(probes, err ? 0 : needs);
	return err;
}

uint64_t probes_release_due_ns(const struct probes *probes, uint64_t unused_since_ns)
{
	uint64_t quiet_ns = last_attach_ns + QUIET_NS,
		 latest_ns = unused_since_ns + POSTPONE_MAX_NS;

	if (probes->are_sets || !probes->links.count)
		return 0;
	return quiet_ns < latest_ns ? quiet_ns : latest_ns;
}

/* Holds the links until the pipe's other end is closed, so that its own close is their last. */
static void __attribute__((noreturn)) reaper_run(const struct probes *probes, int pipe_fd)
{
	fd_list kept = { 0 };
	char byte;

	vec_foreach(link, &probes->links)
		vec_push(&kept, link->fd);
	vec_push(&kept, pipe_fd);
	descriptors_close_others(&kept);
	if (fork() == 0) {
		prctl(PR_SET_NAME, "jitscope-reaper");
		if (chdir("/") == 0)
			while (read(pipe_fd, &byte, 1) > 0)
				;
	}
	_exit(0);
}

/* The slow close is left to an orphan, since even a thread in it would delay our exit. */
void probes_release(struct probes *probes)
{
	int ends[2] = { -1, -1 };
	pid_t child = probes->links.count && pipe2(ends, O_CLOEXEC) == 0 ? fork() : -1;

	if (child == 0)
		reaper_run(probes, ends[0]);
	if (child > 0)
		waitpid(child, NULL, 0);
	vec_foreach(link, &probes->links)
		close(link->fd);
	closep(&ends[0]);
	closep(&ends[1]);
	vec_deinit(&probes->links);
	probes->tid = 0;
}
