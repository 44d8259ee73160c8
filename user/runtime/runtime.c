#include "runtime/runtime.h"

#include <fcntl.h>
#include <glob.h>

#include "base/text.h"
#include "runtime/coreclr/coreclr.h"
#include "runtime/hotspot/hotspot.h"
#include "runtime/inspection.h"
#include "runtime/mono/mono.h"

const struct runtime_ops *const runtimes[] = { &mono_ops, &hotspot_ops, &coreclr_ops, NULL };

struct runtime_build *runtime_build_new(struct binary *binary)
{
	for (const struct runtime_ops *const *ops = runtimes; *ops; ops++) {
		struct runtime_build *build = (*ops)->inspect(binary);

		if (build) {
			build->ops = *ops;
			build->book.text_shift = binary_text_shift(binary);
			return build;
		}
	}
	return NULL;
}

void runtime_build_free(struct runtime_build *build)
{
	if (!build)
		return;
	vec_deinit(&build->sites);
	free(build->refusal);
	free(build);
}

unsigned runtime_build_roles(const struct runtime_build *build)
{
	unsigned roles = 0;

	vec_foreach(site, &build->sites)
		roles |= 1U << site->role;
	return roles;
}

uint32_t runtime_build_points(const struct runtime_build *build)
{
	uint32_t points = 0;

	vec_foreach(site, &build->sites)
		if (site->role == ROLE_PAUSE_END || site->role >= ROLE_EVENT)
			points |= (uint32_t)site->wanted_by;
	return points;
}

void runtime_build_add_silent_site(struct runtime_build *build, struct binary *binary,
				   struct probe_site site)
{
	if (!site.address || binary_function_entry(binary, site.address) != site.address)
		return;
	site.verdict = SITE_SILENT;
	if (site.role >= ROLE_EVENT)
		site.wanted_by = POINT_BIT(site.purpose);
	else if (site.role != ROLE_COMPILED)
		site.wanted_by = PAUSE_POINTS | NEED_PAUSES;
	vec_push(&build->sites, site);
}

const struct runtime_ops *runtime_of_program(const char *program)
{
	cleanup(freep) char *library = runtime_find_library(program);
	cleanup(closep) int fd = file_open_regular(AT_FDCWD, library ?: program);
	struct inspection found = { 0 };

	if (fd >= 0)
		inspection_run(fd, (struct probe_needs){ 0 }, &found);

	const struct runtime_ops *ops = found.build ? found.build->ops : NULL;
	runtime_build_free(found.build);
	free(found.book);
	return ops;
}

/* Of the files that match, the one with the highest version in its path; or NULL. */
static char *pattern_find_newest(const char *pattern)
{
	cleanup(globfree) glob_t found = { 0 };
	const char *newest = NULL;

	glob(pattern, GLOB_NOSORT | GLOB_NOESCAPE, NULL, &found);
	for (size_t i = 0; i < found.gl_pathc; i++)
		if (!newest || strverscmp(found.gl_pathv[i], newest) > 0)
			newest = found.gl_pathv[i];
	return newest ? xstrdup(newest) : NULL;
}

char *runtime_find_library(const char *program)
{
	cleanup(freep) char *real = realpath(program, NULL);

	for (const struct runtime_ops *const *ops = runtimes; real && *ops; ops++) {
		for (const char *const *place = (*ops)->libraries; place && *place; place++) {
			cleanup(freep) char *pattern = xasprintf(
				"%.*s%s", (int)(text_basename(real) - real), real, *place);
			char *path = pattern_find_newest(pattern);

			if (path)
				return path;
		}
	}
	return NULL;
}

bool runtime_needs_file(const void *head, size_t size)
{
	for (const struct runtime_ops *const *ops = runtimes; *ops; ops++)
		if ((*ops)->needs_file(head, size))
			return true;
	return false;
}

bool runtime_is_counter_file(const char *path)
{
	for (const struct runtime_ops *const *ops = runtimes; *ops; ops++)
		if ((*ops)->counter_file && strstr(path, (*ops)->counter_file))
			return true;
	return false;
}

struct runtime *runtime_new_at(const struct runtime_build *build, const struct mapping *mapping)
{
	struct runtime *runtime = build->refusal ? NULL : build->ops->create(build);

	if (runtime)
		runtime->base = mapping->start - mapping->offset - build->book.text_shift;
	return runtime;
}

void runtime_free(struct runtime *runtime)
{
	if (runtime)
		runtime->ops->destroy(runtime);
}
