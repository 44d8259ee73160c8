#include "scope/policy.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <string.h>

#include "base/text.h"
#include "scope/cgroup.h"

#define ARGUMENT_BYTES_MAX (256 << 10)

void policy_copy(const struct policy *policy, struct policy *ret)
{
	*ret = *policy;
	memset(&ret->excludes, 0, sizeof(ret->excludes));
	vec_foreach(pattern, &policy->excludes)
		vec_push(&ret->excludes, xstrdup(*pattern));
}

void policy_deinit(struct policy *policy)
{
	vec_foreach(pattern, &policy->excludes)
		free(*pattern);
	vec_deinit(&policy->excludes);
}

unsigned policy_runtime_bit(const char *name)
{
	for (unsigned i = 0; runtimes[i]; i++)
		if (!strcasecmp(name, runtimes[i]->name))
			return 2U << i;
	return !strcasecmp(name, "native");
}

static bool path_matches(const char *pattern, const char *path)
{
	return path && (!fnmatch(pattern, path, 0) || !fnmatch(pattern, text_basename(path), 0));
}

static bool cgroup_matches(const char *pattern, const char *path)
{
	cleanup(freep) char *unit = cgroup_unit(path);
	cleanup(freep) char *container = cgroup_container_id(path);

	return (path && !fnmatch(pattern, path, FNM_LEADING_DIR)) || path_matches(pattern, unit) ||
	       path_matches(pattern, container);
}

static bool arguments_match(const char *pattern, const char *arguments, ssize_t size)
{
	for (ssize_t at = 0; at < size; at += (ssize_t)strlen(arguments + at) + 1)
		if (path_matches(pattern, arguments + at))
			return true;
	return false;
}

char *policy_find_exclusion(const struct policy *policy, const struct applicant *applicant)
{
	if (policy->omitted_runtimes &
	    policy_runtime_bit(applicant->runtime ? applicant->runtime->name : "native"))
		return xstrdup("--runtimes");
	if (!policy->excludes.count)
		return NULL;

	cleanup(closep) int thread_fd = proc_open_thread(applicant->proc_fd);
	cleanup(closep) int fd = openat(thread_fd, "cmdline", O_RDONLY | O_CLOEXEC);
	cleanup(freep) char *arguments = xzalloc(ARGUMENT_BYTES_MAX + 1);
	ssize_t size = fd < 0 ? 0 : read(fd, arguments, ARGUMENT_BYTES_MAX);

	vec_foreach(pattern, &policy->excludes)
		if (path_matches(*pattern, applicant->exe) ||
		    cgroup_matches(*pattern, applicant->cgroup) ||
		    arguments_match(*pattern, arguments, size))
			return xasprintf("--exclude %s", *pattern);
	return NULL;
}
