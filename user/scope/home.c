#include "scope/home.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <string.h>

#include "base/json.h"
#include "base/text.h"
#include "scope/cgroup.h"
#include "scope/container.h"

#define SERVICE_SUFFIX ".service"

/* These start the programs of others. */
static const char *const launchers[] = {
	"user@*", "*getty@*", "ssh",	    "sshd",	   "ssh@*",	 "sshd@*",
	"cron",	  "crond",    "atd",	    "rc-local",	   "containerd", "crio",
	"docker", "kubelet",  "supervisor", "supervisord", "run-*",
};

/* One that jitscope shares is its caller's, such as a CI runner's. */
static bool cgroup_is_own(const char *cgroup)
{
	cleanup(closep) int proc_fd = open("/proc/self", O_PATH | O_DIRECTORY | O_CLOEXEC);
	cleanup(freep) char *own = cgroup_of_process(proc_fd);

	return own && strcmp(own, cgroup) == 0;
}

static char *unit_service(const char *unit)
{
	const char *suffix = unit ? strrchr(unit, '.') : NULL;

	if (!suffix || strcmp(suffix, SERVICE_SUFFIX) != 0)
		return NULL;

	cleanup(freep) char *name = must_alloc(strndup(unit, suffix - unit));
	for (size_t i = 0; i < ARRAY_SIZE(launchers); i++)
		if (fnmatch(launchers[i], name, 0) == 0)
			return NULL;
	return take_ptr(name);
}

json_t *home_of_cgroup(const char *cgroup)
{
	cleanup(freep) char *unit = cgroup_unit(cgroup);
	cleanup(freep) char *container = cgroup_container_id(cgroup);
	cleanup(freep) char *service = unit_service(unit);
	json_t *home = json_object();

	json_set_text(home, "cgroup", cgroup);
	json_set_text(home, "unit", unit);
	json_set_text(home, "container_id", container);
	if (container) {
		/* So a watcher in a container needs no mount of the host's folders. */
		cleanup(closep) int root_fd =
			open("/proc/1/root", O_PATH | O_DIRECTORY | O_CLOEXEC);

		container_describe(root_fd, container, home);
		json_set_text(home, "service", json_get_text(home, "container_name"));
	} else if (service && !cgroup_is_own(cgroup)) {
		json_set_text(home, "service", service);
	}
	return home;
}

json_t *home_of_process(int proc_fd)
{
	cleanup(freep) char *cgroup = cgroup_of_process(proc_fd);

	return home_of_cgroup(cgroup);
}
