#include "live/summary.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <time.h>

#include "base/descriptors.h"
#include "base/json.h"
#include "base/log.h"
#include "compose/worker.h"
#include "report/file.h"
#include "report/fingerprint.h"

struct summary {
	const struct summary_source *source;
	summary_writer *write;
	const void *context;
};

static struct runtime_build *mapping_inspect(const struct compose_input *input,
					     const struct mapping *mapping)
{
	cleanup(closep) int fd = input->files.open(input->files.context, mapping);
	cleanup(binary_freep) struct binary *binary = NULL;
	struct runtime_build *build =
		fd < 0 || binary_open(fd, &binary) ? NULL : runtime_build_new(binary);

	if (build && !build->refusal && build->ops->find_sites &&
	    input->capture->death.trigger != DEATH_SNAPSHOT)
		build->ops->find_sites(binary, build);
	return build;
}

/* What it makes lasts as long as the worker. */
static void summary_prepare(struct compose_input *input, void *context)
{
	const struct summary_source *source = ((const struct summary *)context)->source;
	const uint32_t code = MAPPING_FILE | MAPPING_EXECUTABLE;

	if (source->broker)
		*source->broker = input->files.root_fd;
	vec_foreach(mapping, input->mappings) {
		if ((mapping->flags & code) == code)
			input->build = mapping_inspect(input, mapping);
		if (!input->build)
			continue;
		input->runtime = runtime_new_at(input->build, mapping);
		return;
	}
}

/* It depends on the report alone, so that a core has the same id wherever it is read. */
static uint64_t report_id(const json_t *report)
{
	const json_t *process = json_object_get(report, "process");
	cleanup(freep) char *text = xasprintf("%s %s %lld", json_get_text(report, "host") ?: "",
					      json_get_text(report, "time") ?: "",
					      json_integer_value(json_object_get(process, "pid")));

	return XXH3_64bits(text, strlen(text));
}

static void summary_write(void *context, json_t *report, FILE *out)
{
	const struct summary *summary = context;

	if (summary->source->amend)
		summary->source->amend(summary->source->context, report);
	json_set_int(report, "format", REPORT_FORMAT);
	if (json_object_get(report, "time"))
		json_object_set_new(report, "id", json_sprintf("%016" PRIx64, report_id(report)));
	report_add_fingerprint(report);
	summary->write(summary->context, report, out);
}

int summary_make(const struct summary_source *source, summary_writer *write, const void *context,
		 struct file_view *ret)
{
	struct summary summary = { source, write, context };
	fd_list kept = { 0 };
	const struct worker_job job = { .input = &source->input,
					.descriptors = source->side_files ? &kept : NULL,
					.side_files = source->side_files,
					.needs_live = true,
					.prepare = summary_prepare,
					.write = summary_write,
					.context = &summary };

	signal(SIGCHLD, SIG_DFL); /* It may have been inherited as ignored. */
	/* Each library's image keeps a descriptor. */
	descriptors_raise_limit();
	tzset(); /* A sandbox cannot read the zone's file. */
	vec_push(&kept, source->memory_fd);

	bool is_made = worker_run(&job, ret);
	vec_deinit(&kept);
	if (!is_made)
		return log_fail(-EIO, "no report could be made of process %u; is memory short?",
				source->input.process->pid);
	return 0;
}
