#include "watch/publisher.h"

#include <inttypes.h>
#include <string.h>
#include <xxhash.h>

#include "base/json.h"
#include "base/lock.h"
#include "base/log.h"
#include "report/file.h"
#include "report/fingerprint.h"
#include "report/private.h"
#include "report/redact.h"

/* The process's own pid, so that watchers in different pid namespaces agree. */
static uint64_t report_id(const struct rec_process *process, uint64_t serial)
{
	cleanup(fclosep) FILE *file = fopen("/proc/sys/kernel/random/boot_id", "re");
	char boot_id[40] = "";

	if (!file || !fgets(boot_id, sizeof(boot_id), file))
		boot_id[0] = '\0';

	cleanup(freep) char *text = xasprintf("%s %u %" PRIu64 " %" PRIu64, boot_id,
					      process->ns_pid, (uint64_t)process->start_ns, serial);
	return XXH3_64bits(text, strlen(text));
}

void publisher_seal(struct publisher *publisher, const struct rec_process *process, uint64_t serial,
		    json_t *report)
{
	json_set_int(report, "format", REPORT_FORMAT);
	json_object_set_new(report, "id", json_sprintf("%016" PRIx64, report_id(process, serial)));
	report_add_fingerprint(report);
	if (publisher->private)
		report_make_private(report);
	report_redact(report);
}

bool publisher_admit(struct publisher *publisher, const json_t *report)
{
	bool is_admitted = keeper_admit(publisher->keeper, report);

	if (!is_admitted && publisher->board)
		board_count_loss(publisher->board, LOSS_THROTTLED, 1);
	return is_admitted;
}

void publisher_publish(struct publisher *publisher, const struct rec_process *process,
		       enum report_stage stage, bool was_told, json_t *report)
{
	cleanup(freep) char *path = store_path(publisher->store, json_get_text(report, "id"));
	int err = store_write(publisher->store, report);
	struct report_notice notice = { report, stage, process, err ? NULL : path, false };

	keeper_make_room(publisher->keeper);
	if (publisher->board && !err)
		board_note_report(publisher->board);
	if (stage == REPORT_EARLY)
		return;
	if (publisher->board && err)
		board_count_loss(publisher->board, LOSS_UNSTORED, 1);
	lock_scope(&publisher->lock);
	if (err)
		log_errno(err, "cannot store the report %s", path);
	if (!was_told)
		notice.is_in_journal = crash_log_write(publisher->log_format, report, notice.path);
	if (!was_told && !err && publisher->hook && stage != REPORT_SNAPSHOT)
		crash_hook_post(publisher->hook, process->pid, path);
	publisher->notify(publisher->context, &notice);
}

void publisher_end_hook(struct publisher *publisher)
{
	pthread_mutex_lock(&publisher->lock);

	struct crash_hook *hook = take_ptr(publisher->hook);
	pthread_mutex_unlock(&publisher->lock);
	crash_hook_free(hook);
}
