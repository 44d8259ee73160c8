#include "report/text_footer.h"

#include "base/alloc.h"
#include "base/units.h"
#include "report/query.h"
#include "report/text_locks.h"
#include "report/text_vitals.h"

enum {
	WARNINGS_MAX = 10,
	REASONS_MAX = 5,
};

static void page_add_memory(struct page *page, const json_t *memory)
{
	static const struct {
		const char *key;
		const char *words;
	} sizes[] = {
		{ "resident_bytes", "resident" },
		{ "anonymous_bytes", "anonymous" },
		{ "swap_bytes", "swapped" },
		{ "virtual_bytes", "virtual" },
	};
	uint64_t bytes;

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		if (!member_count(memory, sizes[i].key, &bytes) || bytes == 0)
			continue;
		if (page->column == 0)
			page_label(page, "Memory", ",");
		page_item(page, "%s %s", units_bytes(bytes).text, sizes[i].words);
	}
	if (page->column > 0)
		page_end_line(page);
}

static void page_add_collections(struct page *page, const json_t *gc, const char *generation)
{
	cleanup(freep) char *count_key = xasprintf("%s_count", generation);
	cleanup(freep) char *time_key = xasprintf("%s_time_ns", generation);
	uint64_t count, ns;

	if (!member_count(gc, count_key, &count))
		return;
	page_item(page, "%s %s collection%s", units_count(count).text, generation, plural(count));
	if (count > 0 && member_count(gc, time_key, &ns))
		page_add(page, STYLE_PLAIN, " in %s", units_duration(ns / 1000).text);
}

static void page_add_gc(struct page *page, const json_t *gc)
{
	uint64_t number;

	if (json_object_size(gc) == 0)
		return;
	page_label(page, "GC", ",");
	if (member_count(gc, "heap_bytes", &number))
		page_item(page, "%s heap", units_bytes(number).text);
	page_add_collections(page, gc, "minor");
	page_add_collections(page, gc, "major");
	if (member_count(gc, "major_concurrent_time_ns", &number) && number > 0)
		page_item(page, "%s concurrent", units_duration(number / 1000).text);
	page_end_line(page);
}

static void page_add_identity(struct page *page, const json_t *report)
{
	const char *id = member_text(report, "id", NULL);
	const char *fingerprint = member_text(report, "fingerprint", NULL);
	bool private = member_is_true(report, "private");

	if (!id && !fingerprint && !private && !member_text(report, "redacted", NULL))
		return;
	page_label(page, "Report", ",");
	if (id)
		page_item(page, "%s", id);
	if (fingerprint)
		page_item(page, "fingerprint %s", fingerprint);
	if (member_text(report, "redacted", NULL))
		page_item(page, "redacted: %s", member_text(report, "redacted", ""));
	if (private)
		page_item(page, "private: no names, paths or messages");
	page_end_line(page);
}

static void page_add_modules(struct page *page, const json_t *modules)
{
	const json_t *module;
	size_t i;

	if (json_array_size(modules) == 0)
		return;
	page_add(page, STYLE_TITLE, "Modules, with base address and build id or MVID");
	page_end_line(page);
	json_array_foreach(modules, i, module) {
		const char *path = member_text(module, "path", member_text(module, "name", NULL));
		const char *unavailable = member_text(module, "unavailable", NULL);

		page_add(page, STYLE_PLAIN, "  %-14s  %s", member_text(module, "base", "-"),
			 member_text(module, "build_id", member_text(module, "mvid", "-")));
		if (path) {
			page_pad(page, 58);
			page_add(page, STYLE_PLAIN, "  %s", path);
		}
		if (unavailable)
			page_add(page, STYLE_WARNING, " (%s)", unavailable);
		page_end_line(page);
	}
	page_end_line(page);
}

/* The words of a warning or of a thread's `incomplete`; a private report has only the code. */
static const char *note_text(const json_t *note)
{
	return member_text(note, "message", member_text(note, "code", "no reason given"));
}

static void page_add_warnings(struct page *page, const json_t *warnings)
{
	size_t count = json_array_size(warnings);

	for (size_t i = 0; i < count; i++) {
		if (page_abridge(page, i, WARNINGS_MAX, count, "warning"))
			return;
		page_add(page, STYLE_WARNING, "Warning: ");
		page_add_fitted(page, STYLE_PLAIN, note_text(json_array_get(warnings, i)),
				4 * PAGE_COLUMNS);
		page_end_line(page);
	}
}

/* Why a stack is not whole, as an object with a code or message; NULL if it is. */
static json_t *thread_loss(const json_t *thread)
{
	json_t *incomplete = json_object_get(thread, "incomplete");
	json_t *frames = json_object_get(thread, "frames"), *frame;
	size_t i;

	if (incomplete)
		return incomplete;
	/* A gap after an exception's own trace stands for frames that no longer existed. */
	json_array_foreach(frames, i, frame)
		if (member_equals(frame, "kind", "gap") &&
		    !member_is_true(json_array_get(frames, i - 1), "from_exception"))
			return frame;
	return NULL;
}

/* Fills `reasons` with the losses of each code, and returns how many there are in all. */
static size_t collect_losses(const json_t *threads, json_t *reasons)
{
	const json_t *thread;
	size_t count = 0, i;

	json_array_foreach(threads, i, thread) {
		json_t *loss = thread_loss(thread);

		if (loss) {
			json_array_append(json_ensure_array(reasons, member_text(loss, "code", "")),
					  loss);
			count++;
		}
	}
	return count;
}

static void page_add_reasons(struct page *page, json_t *reasons)
{
	const char *code;
	json_t *losses;
	size_t shown = 0;

	json_object_foreach(reasons, code, losses) {
		size_t count = json_array_size(losses);
		const json_t *first = json_array_get(losses, 0);

		if (shown++ == REASONS_MAX && !page->all)
			return;
		page_add(page, STYLE_PLAIN, "  %s stack%s: ", units_count(count).text,
			 count == 1 ? "" : "s like this");
		page_add_fitted(page, STYLE_PLAIN,
				*code ? note_text(first)
				      : member_text(first, "message", "a part was not captured"),
				2 * PAGE_COLUMNS);
		page_end_line(page);
	}
}

static void page_add_loss(struct page *page, uint64_t count, const char *noun, const char *fate)
{
	if (count > 0)
		page_add(page, STYLE_WARNING, "; %s %s%s %s", units_count(count).text, noun,
			 plural(count), fate);
}

static void page_add_skips(struct page *page, const json_t *report)
{
	const json_t *capture = json_object_get(report, "capture");
	bool is_trigger = json_object_get(json_object_get(report, "cause"), "trigger");
	uint64_t count;

	if (!member_count(capture, "skipped_snapshots", &count))
		return;
	page_add(page, STYLE_WARNING, "%s other %s%s came too soon for a snapshot.",
		 units_count(count).text, is_trigger ? "trigger" : "signal", plural(count));
	page_end_line(page);
}

static void page_add_account(struct page *page, const json_t *report)
{
	const json_t *capture = json_object_get(report, "capture");
	const json_t *threads = json_object_get(report, "threads");
	uint64_t captured = json_array_size(threads), expected = 0, lost_records = 0;
	cleanup(json_decrefp) json_t *reasons = must_alloc(json_object());
	size_t incomplete = collect_losses(threads, reasons);

	member_count(capture, "threads_captured", &captured);
	member_count(capture, "lost_records", &lost_records);
	if (member_count(capture, "threads_expected", &expected))
		page_add(page, STYLE_PLAIN, "Captured %ju of %ju thread%s", (uintmax_t)captured,
			 (uintmax_t)expected, plural(expected));
	else
		page_add(page, STYLE_PLAIN, "Captured %ju thread%s", (uintmax_t)captured,
			 plural(captured));

	uint64_t missing = expected > captured ? expected - captured : 0;
	page_add_loss(page, missing, "thread", "missing");
	page_add_loss(page, lost_records, "record", "lost");
	page_add_loss(page, incomplete, "stack", "incomplete");
	if (!missing && !lost_records && !incomplete && json_object_get(report, "complete"))
		page_add(page, STYLE_PLAIN, "; %s",
			 member_is_true(report, "complete") ? "nothing lost"
							    : "the report is not complete");
	page_add(page, STYLE_PLAIN, ".");
	page_end_line(page);
	page_add_reasons(page, reasons);
	page_add_skips(page, report);
}

void page_add_footer(struct page *page, const json_t *report)
{
	const json_t *memory = json_object_get(report, "memory");

	page_end_line(page);
	if (page->all)
		page_add_modules(page, json_object_get(report, "modules"));
	page_add_memory(page, memory);
	page_add_gc(page, json_object_get(memory, "gc"));
	page_add_vitals(page, report);
	if (!report_is_snapshot(report))
		page_add_locks(page, report);
	page_add_identity(page, report);
	page_add_warnings(page, json_object_get(report, "warnings"));
	page_add_account(page, report);
}
