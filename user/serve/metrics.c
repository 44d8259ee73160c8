#include "serve/metrics.h"

#include <string.h>

#include "base/clock.h"
#include "base/json.h"
#include "base/version.h"
#include "runtime/runtime.h"

#define OPENMETRICS "application/openmetrics-text"

/* clang-format off */
static const struct family
	build = { "jitscope_build", FAMILY_INFO, "The version of jitscope." },
	info = { "jitscope_process", FAMILY_INFO, "The process that is this replica of the service now." },
	up = { "jitscope_process_up", FAMILY_GAUGE, "0 if the process's memory does not answer, and its other series are left out." },
	degraded = { "jitscope_process_degraded", FAMILY_GAUGE, "1 if its runtime cannot be read, or has no probes for its pauses." },
	start = { "jitscope_process_start_time_seconds", FAMILY_GAUGE, "When it started, since 1970." },
	resident = { "jitscope_process_resident_bytes", FAMILY_GAUGE, "Its memory that is resident." },
	cpu = { "jitscope_process_cpu_seconds", FAMILY_COUNTER, "Its CPU time." },
	threads = { "jitscope_process_threads", FAMILY_GAUGE, "Its threads, the runtime's own too." },
	thread_starts = { "jitscope_process_thread_starts", FAMILY_COUNTER, "Threads that it started since jitscope attached." },
	compilations = { "jitscope_process_compilations", FAMILY_COUNTER, "Methods that it compiled since jitscope attached." };
/* clang-format on */

static void series_add_runtime(struct series *series, const struct board_entry *entry,
			       const pattern_list *raw_patterns)
{
	const struct reading *reading = entry->reading;
	const struct runtime_ops *ops = reading->set->ops;
	const struct measures measures = {
		reading,
		vitals_have(&entry->vitals, VITAL_PAUSE_COUNT) ? &entry->tally.pauses : NULL,
		entry->has_collections ? entry->collections : NULL,
	};

	ops->add_metrics(&measures, series);
	series_add(series, &degraded, NULL, !reading->set->all.count || !measures.pauses);
	if (entry->has_tally && entry->roles >> ROLE_COMPILED & 1)
		series_add(series, &compilations, NULL, (double)entry->tally.compilations);
	vec_foreach(counter, &reading->set->all)
		if (raw_patterns->count && patterns_select(raw_patterns, *counter))
			series_add_counter(series, ops->raw_family,
					   LABELS("name", (*counter)->name), reading, *counter);
}

static void series_add_process(struct series *series, const struct board_entry *entry,
			       const pattern_list *raw_patterns)
{
	const struct counter_set *set = entry->reading->set;
	cleanup(freep) char *replica = xasprintf("%u", entry->replica);
	cleanup(freep) char *pid = xasprintf("%u", entry->pid);
	uint64_t start_s =
		(clock_read_ns(CLOCK_REALTIME) - clock_now_ns() + entry->start_ns) / NS_PER_S;

	series->labels = LABELS("service", set->service, "replica", replica);
	series_add(series, &info,
		   LABELS("pid", pid, "runtime", counter_set_runtime_name(set), "version",
			  set->version, "container_name",
			  json_get_text(set->home, "container_name"), "container_image",
			  json_get_text(set->home, "image"), "k8s_pod_name",
			  json_get_text(set->home, "pod"), "k8s_namespace_name",
			  json_get_text(set->home, "namespace")),
		   1);
	series_add(series, &up, NULL, entry->state == STATE_RUNNING);
	series_add(series, &start, NULL, (double)start_s);
	if (entry->state == STATE_RUNNING) {
		series_add_vital(series, &resident, &entry->vitals, VITAL_RESIDENT);
		series_add_vital(series, &cpu, &entry->vitals, VITAL_CPU);
		series_add_vital(series, &threads, &entry->vitals, VITAL_THREADS);
		series_add_vital(series, &thread_starts, &entry->vitals, VITAL_THREAD_STARTS);
		if (set->ops)
			series_add_runtime(series, entry, raw_patterns);
	}
	series->labels = NULL;
}

struct reply metrics_answer(struct site *site, const char *accept)
{
	cleanup(board_entries_deinit) board_entries entries = { 0 };
	cleanup(series_deinit) struct series series = { 0 };
	bool is_openmetrics = accept && strcasestr(accept, OPENMETRICS);
	struct body body;

	board_refresh(site->board);
	board_list(site->board, &entries);
	series_add(&series, &build, LABELS("version", JITSCOPE_VERSION), 1);
	vec_foreach(entry, &entries)
		if (entry->state != STATE_ENDED)
			series_add_process(&series, entry, site->raw_patterns);
	board_add_ledger_metrics(site->board, &series);
	body_open(&body);
	series_print(&series, is_openmetrics, body.out);
	return reply_with_body(&body, is_openmetrics ? OPENMETRICS "; version=1.0.0; charset=utf-8"
						     : "text/plain; version=0.0.4; charset=utf-8");
}
