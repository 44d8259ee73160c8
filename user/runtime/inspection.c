#include "runtime/inspection.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>

#include "base/child.h"
#include "base/sandbox.h"
#include "native/abort_message.h"
#include "native/tls.h"

#define DEADLINE_MS 30000
#define SITES_MAX 32
#define BUILD_BYTES_MAX (sizeof(struct runtime_build) + 4096)

/* In memory that the child shares. It has no pointers that count, and all of it is hostile. */
struct findings {
	unsigned runtime; /* its index, plus 1; or 0 */
	unsigned site_count;
	unsigned has_book;
	char refusal[512];
	struct probe_site sites[SITES_MAX];
	union {
		struct recipe_book book;
		char build[BUILD_BYTES_MAX];
	};
};

static void build_add_sites(struct runtime_build *build, struct binary *binary,
			    struct probe_needs needs)
{
	const struct runtime_ops *ops = build->ops;

	if (needs.deaths && ops->find_sites)
		ops->find_sites(binary, build);
	if (needs.code)
		ops->follow_code(binary, build);
	if (needs.events)
		ops->follow_events(binary, build);
	if (needs.compilations)
		ops->follow_compilations(binary, build);
}

static bool findings_write(struct findings *findings, int fd, struct probe_needs needs)
{
	struct binary *binary;

	if (binary_open(fd, &binary))
		return true;

	struct runtime_build *build = runtime_build_new(binary);
	if (!build) {
		findings->book.code_tables = RECIPE_NONE;
		findings->has_book =
			needs.deaths && (abort_message_write_recipe(binary, &findings->book) ||
					 tls_write_recipe(binary, &findings->book));
		return true;
	}
	if (!build->refusal)
		build_add_sites(build, binary, needs);
	if (build->sites.count > SITES_MAX || build->ops->build_size > BUILD_BYTES_MAX)
		return false;
	while (runtimes[findings->runtime++] != build->ops)
		;
	vec_foreach(site, &build->sites)
		findings->sites[findings->site_count++] = *site;
	snprintf(findings->refusal, sizeof(findings->refusal), "%s", build->refusal ?: "");
	memcpy(findings->build, build, build->ops->build_size);
	return true;
}

static struct runtime_build *findings_read_build(const struct findings *findings)
{
	const struct runtime_ops *ops = NULL;

	for (unsigned i = 0; runtimes[i]; i++)
		if (i + 1 == findings->runtime)
			ops = runtimes[i];
	if (!ops)
		return NULL;

	/* The spare byte ends any text that the child has left open. */
	struct runtime_build *build = xzalloc(ops->build_size + 1);
	memcpy(build, findings->build, ops->build_size);
	memset(&build->sites, 0, sizeof(build->sites));
	build->ops = ops;
	build->version[sizeof(build->version) - 1] = '\0';
	build->refusal = *findings->refusal ? xasprintf("%.*s", (int)sizeof(findings->refusal),
							findings->refusal)
					    : NULL;
	for (unsigned i = 0; i < findings->site_count && i < SITES_MAX; i++)
		vec_push(&build->sites, findings->sites[i]);
	return build;
}

static void __attribute__((noreturn))
inspector_main(struct findings *findings, int fd, struct probe_needs needs)
{
	fd_list kept = { 0 };

	vec_push(&kept, fd);
	sandbox_enter(&kept);
	_exit(!findings_write(findings, fd, needs));
}

/* The memory is mapped in the child itself, since every other thread's child would inherit it. */
static int inspector_run(int fd, struct probe_needs needs, struct findings *ret)
{
	cleanup(closep) int out_fd = memfd_create("findings", MFD_CLOEXEC);
	pid_t child = out_fd < 0 || ftruncate(out_fd, sizeof(*ret)) ? -1 : fork();

	if (child == 0)
		inspector_main(
			mmap(NULL, sizeof(*ret), PROT_READ | PROT_WRITE, MAP_SHARED, out_fd, 0), fd,
			needs);
	if (child < 0)
		return -EAGAIN;
	return child_succeeded(child, DEADLINE_MS) &&
			       pread(out_fd, ret, sizeof(*ret), 0) == sizeof(*ret)
		       ? 0
		       : -EBADMSG;
}

int inspection_run(int fd, struct probe_needs needs, struct inspection *ret)
{
	cleanup(freep) struct findings *findings = xzalloc(sizeof(*findings));
	int err = inspector_run(fd, needs, findings);

	*ret = (struct inspection){ 0 };
	if (err)
		return err;
	ret->build = findings_read_build(findings);
	if (!ret->build && findings->has_book)
		ret->book = xmemdup(&findings->book, sizeof(findings->book));
	return 0;
}
