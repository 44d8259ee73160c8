#include "report/text_vitals.h"

#include "base/units.h"
#include "report/query.h"

#define LAST_SHOWN 2 /* of the history, besides its first sample */

void page_item_bytes(struct page *page, const json_t *vitals, const char *key, const char *words)
{
	uint64_t bytes;

	if (member_count(vitals, key, &bytes))
		page_item(page, "%s %s", units_bytes(bytes).text, words);
}

static void page_item_count(struct page *page, const json_t *vitals, const char *key,
			    const char *noun, const char *rest)
{
	uint64_t count;

	if (member_count(vitals, key, &count))
		page_item(page, "%s %s%s%s", units_count(count).text, noun, plural(count), rest);
}

static void page_item_collections(struct page *page, const json_t *vitals)
{
	uint64_t count, ns;

	page_item_count(page, vitals, "gc_count", "collection", "");
	if (member_count(vitals, "gc_count", &count) && count &&
	    member_count(vitals, "gc_time_ns", &ns))
		page_add(page, STYLE_PLAIN, " in %s", units_duration(ns / 1000).text);
}

static void page_add_sample(struct page *page, const json_t *sample, int64_t report_us,
			    bool is_first)
{
	int64_t sample_us;

	if (!member_time(sample, "time", &sample_us) || sample_us > report_us)
		return;
	page_label(page, is_first ? "GC end" : "", ",");
	page_item(page, "%s before", units_duration(report_us - sample_us).text);
	if (json_object_get(sample, "heap_used_bytes"))
		page_item_bytes(page, sample, "heap_used_bytes", "used");
	else
		page_item_bytes(page, sample, "heap_committed_bytes", "heap");
	page_item_bytes(page, sample, "resident_bytes", "resident");
	page_item_count(page, sample, "threads", "thread", "");
	page_item_collections(page, sample);
	page_end_line(page);
}

static void page_add_history(struct page *page, const json_t *report)
{
	const json_t *history = json_object_get(report, "vitals_history"), *sample;
	int64_t report_us;
	size_t i;

	if (!member_time(report, "time", &report_us))
		return;
	json_array_foreach(history, i, sample)
		if (page->all || i == 0 || i + LAST_SHOWN >= json_array_size(history))
			page_add_sample(page, sample, report_us, i == 0);
}

void page_add_vitals(struct page *page, const json_t *report)
{
	const json_t *vitals = json_object_get(report, "vitals");
	const char *missing = member_text(report, "counters_missing", NULL);
	uint64_t classes;

	/* A runtime with figures of its own for its collector has had this line. */
	if (json_object_get(vitals, "heap_used_bytes") &&
	    !json_object_get(json_object_get(report, "memory"), "gc")) {
		page_label(page, "GC", ",");
		page_item_bytes(page, vitals, "heap_used_bytes", "used");
		page_item_bytes(page, vitals, "heap_committed_bytes", "committed");
		page_item_bytes(page, vitals, "heap_limit_bytes", "limit");
		page_item_collections(page, vitals);
		page_end_line(page);
	}
	page_add_history(page, report);
	if (!missing && !json_object_get(vitals, "compilations") &&
	    !json_object_get(vitals, "classes"))
		return;
	page_label(page, "Counts", ",");
	page_item_count(page, vitals, "compilations", "method", " compiled");
	page_item_count(page, vitals, "exceptions", "exception", " thrown");
	if (member_count(vitals, "classes", &classes))
		page_item(page, "%s classes loaded", units_count(classes).text);
	if (missing)
		page_item(page, "missing: %s", missing);
	page_end_line(page);
}
