#include "serve/processes.h"

#include <string.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/host_name.h"
#include "base/json.h"
#include "base/text.h"
#include "base/version.h"
#include "counters/sheet.h"
#include "runtime/runtime.h"
#include "serve/thread_dump.h"

static json_t *entry_describe(const struct board_entry *entry)
{
	static const char *const home_keys[] = { "unit", "container_name", "image", "pod",
						 "namespace" };
	static const char *const states[] = { "running", "stalled", "ended" };
	const struct counter_set *set = entry->reading->set;
	json_t *json = json_object();

	json_set_int(json, "pid", entry->pid);
	json_set_text(json, "service", set->service);
	for (size_t i = 0; i < ARRAY_SIZE(home_keys); i++)
		json_set_text(json, home_keys[i], json_get_text(set->home, home_keys[i]));
	json_set_int(json, "replica", entry->replica);
	json_set_boot_time(json, "start_time", entry->start_ns);

	json_t *runtime = json_ensure_object(json, "runtime");
	json_set_text(runtime, "name", counter_set_runtime_name(set));
	json_set_text(runtime, "version", set->version);
	json_set_text(json, "state", states[entry->state]);
	json_object_set_new(json, "vitals", vitals_to_json(&entry->vitals));

	json_t *unavailable = json_ensure_object(json, "unavailable");
	for (enum vital vital = VITAL_NONE + 1; vital < VITAL_COUNT; vital++)
		if (!vitals_have(&entry->vitals, vital))
			json_set_text(unavailable, vital_name(vital),
				      board_entry_lack(entry, vital));
	json_set_text(json, "crash", entry->crash);
	return json;
}

json_t *processes_describe(const board_entries *entries)
{
	json_t *json = json_object();

	json_set_boot_time(json, "time", clock_now_ns());
	host_describe(json);
	json_set_text(json, "version", JITSCOPE_VERSION);

	json_t *processes = json_ensure_array(json, "processes");
	vec_foreach(entry, entries)
		json_array_append_new(processes, entry_describe(entry));
	return json;
}

const struct board_entry *processes_find(const board_entries *entries, const char *word)
{
	uint32_t pid = text_to_count(word, INT32_MAX);
	const struct board_entry *found = NULL;

	vec_foreach(entry, entries)
		if (entry->pid == pid)
			found = entry;
	return found;
}

static struct reply reply_with_history(struct site *site, const struct board_entry *entry,
				       const char *seconds)
{
	uint64_t span_ns = seconds ? text_to_count(seconds, INT32_MAX) * NS_PER_S : UINT64_MAX;
	vitals_list history = { 0 };

	if (!span_ns)
		return reply_with_error(MHD_HTTP_BAD_REQUEST, "seconds is a number of 1 or more");

	json_t *samples = json_array();
	uint64_t now_ns = clock_now_ns();
	board_history(site->board, entry->key, now_ns - MIN(span_ns, now_ns), &history);
	vec_foreach(vitals, &history)
		json_array_append_new(samples, vitals_to_json(vitals));
	vec_deinit(&history);
	return reply_with_json(json_pack("{si so}", "pid", entry->pid, "samples", samples));
}

static struct reply reply_with_counters(const struct board_entry *entry)
{
	cleanup(sheet_freep) struct sheet *sheet =
		sheet_new(entry->reading->set, &(pattern_list){ 0 }, true);
	struct body body;

	body_open(&body);
	sheet_print_json(sheet, entry->reading, body.out);
	fputc('\n', body.out);
	return reply_with_body(&body, TYPE_JSON);
}

static struct reply entry_answer(struct site *site, const struct board_entry *entry,
				 const char *part, bool as_text, const char *seconds)
{
	if (!part)
		return reply_with_json(json_pack("{so}", "process", entry_describe(entry)));
	if (strcmp(part, "history") == 0)
		return reply_with_history(site, entry, seconds);
	if (strcmp(part, "counters") == 0)
		return reply_with_counters(entry);
	if (strcmp(part, "threads") == 0)
		return thread_dump_answer(site, entry, as_text);
	return reply_with_error(MHD_HTTP_NOT_FOUND, "a process has history, counters and threads");
}

struct reply processes_answer(struct site *site, const char *path, bool as_text,
			      const char *seconds)
{
	cleanup(board_entries_deinit) board_entries entries = { 0 };
	cleanup(freep) char *copy = xstrdup(path);
	char *part = copy;
	const char *pid = strsep(&part, "/");

	if (!part || strcmp(part, "counters") == 0)
		board_refresh(site->board);
	board_list(site->board, &entries);
	if (!*path)
		return reply_with_json(processes_describe(&entries));

	const struct board_entry *entry = processes_find(&entries, pid);
	if (!entry)
		return reply_with_error(MHD_HTTP_NOT_FOUND, "process %s is not watched", pid);
	return entry_answer(site, entry, part, as_text, seconds);
}
