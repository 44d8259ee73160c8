#include "report/text_oom.h"

#include "base/units.h"
#include "report/query.h"
#include "report/text_vitals.h"

#define TREND_SHOWN 5

static void page_add_limit(struct page *page, const json_t *oom)
{
	const char *path = member_text(json_object_get(oom, "cgroup"), "path", NULL);
	uint64_t bytes;

	page_label(page, "Limit", "");
	page_pad(page, PAGE_LABEL_COLUMNS);
	if (member_count(oom, "limit_bytes", &bytes))
		page_add(page, STYLE_PLAIN, "%s, ", units_bytes(bytes).text);
	if (member_equals(oom, "limit", "cgroup"))
		page_add(page, STYLE_PLAIN, "of %s%s", path ? "cgroup " : "a cgroup", path ?: "");
	else if (member_equals(oom, "limit", "host"))
		page_add(page, STYLE_PLAIN, "the host's memory");
	else
		page_add(page, STYLE_PLAIN, "unknown");
	page_end_line(page);
}

static void page_add_cgroup(struct page *page, const json_t *cgroup)
{
	if (!cgroup)
		return;
	page_label(page, "Cgroup", ",");
	page_item_bytes(page, cgroup, "usage_bytes", "in all");
	page_item_bytes(page, cgroup, "anonymous_bytes", "anonymous");
	page_item_bytes(page, cgroup, "file_bytes", "of files");
	page_item_bytes(page, cgroup, "shared_bytes", "shared");
	page_end_line(page);
}

static void page_add_own(struct page *page, const json_t *report, const json_t *oom)
{
	const json_t *runtime = json_object_get(oom, "runtime");
	uint64_t bytes;

	page_label(page, "Own", ",");
	page_item_bytes(page, json_object_get(report, "memory"), "resident_bytes", "resident");
	page_item_bytes(page, runtime, "heap_bytes", "heap");
	page_item_bytes(page, runtime, "metadata_bytes", "metadata");
	page_item_bytes(page, runtime, "code_bytes", "code");
	if (member_count(oom, "unexplained_bytes", &bytes) && bytes)
		page_item(page, "at least %s unexplained", units_bytes(bytes).text);
	page_end_line(page);
}

static void page_add_trend(struct page *page, const json_t *report, const json_t *trend)
{
	size_t count = json_array_size(trend);
	size_t shown = page->all || count < TREND_SHOWN ? count : TREND_SHOWN;
	int64_t report_us, sample_us;
	uint64_t bytes;

	page_label(page, "Trend", ",");
	if (!count)
		page_item(page, "none: only a process that is followed while it lives has one");
	for (size_t i = 0; i < shown && member_time(report, "time", &report_us); i++) {
		const json_t *sample =
			json_array_get(trend, shown > 1 ? i * (count - 1) / (shown - 1) : 0);

		if (member_time(sample, "time", &sample_us) && sample_us <= report_us &&
		    member_count(sample, "resident_bytes", &bytes))
			page_item(page, "%s at -%s", units_bytes(bytes).text,
				  units_duration(report_us - sample_us).text);
	}
	page_end_line(page);
}

void page_add_oom(struct page *page, const json_t *report)
{
	const json_t *oom = json_object_get(report, "oom");

	if (!oom)
		return;
	page_add_limit(page, oom);
	page_add_cgroup(page, json_object_get(oom, "cgroup"));
	page_add_own(page, report, oom);
	page_add_trend(page, report, json_object_get(oom, "trend"));
}
