#include "runtime/inspection.h"

#include <errno.h>
#include <string.h>

#include "base/sandbox.h"
#include "target/abort_message.h"
#include "target/tls.h"

#define SITES_MAX 32
#define BUILD_BYTES_MAX (sizeof(struct runtime_build) + 4096)

struct inspection_job {
	int fd;
	struct probe_needs needs;
};

/* What the child writes. No pointer in it counts. */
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

static bool job_inspect(void *context, struct bytes *out)
{
	const struct inspection_job *job = context;

	bytes_add(out, NULL, sizeof(struct findings));
	return findings_write((struct findings *)out->data, job->fd, job->needs);
}

int inspection_run(int fd, struct probe_needs needs, struct inspection *ret)
{
	cleanup(file_view_deinit) struct file_view view = { 0 };
	fd_list kept = { 0 };

	*ret = (struct inspection){ 0 };
	vec_push(&kept, fd);

	int err = sandbox_run(job_inspect, &(struct inspection_job){ fd, needs }, &kept, &view);
	vec_deinit(&kept);
	if (err || view.size != sizeof(struct findings))
		return err ?: -EBADMSG;

	const struct findings *findings = (const struct findings *)view.data;
	ret->build = findings_read_build(findings);
	if (!ret->build && findings->has_book)
		ret->book = xmemdup(&findings->book, sizeof(findings->book));
	return 0;
}
