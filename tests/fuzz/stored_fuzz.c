/* What jitscope stores, and may be given from another host: traces and reports, and their views. */
#include <fcntl.h>
#include <string.h>

#include "../unit/fuzz.h"
#include "../unit/report_samples.h"
#include "base/file.h"
#include "base/text.h"
#include "harness.h"
#include "report/file.h"
#include "report/fingerprint.h"
#include "report/private.h"
#include "report/query.h"
#include "report/summary.h"
#include "trace/chrome.h"
#include "trace/file_format.h"
#include "trace/listing.h"

typedef VEC(json_t *) json_list;

static json_t *schema;

/* The names of members and the enumerated texts, from the reports' schema. */
static VEC(const char *) keys, words;

static void list_values(json_t *json, json_list *values)
{
	const char *key;
	json_t *value;
	size_t index;

	vec_push(values, json);
	json_array_foreach(json, index, value)
		list_values(value, values);
	json_object_foreach(json, key, value)
		list_values(value, values);
}

static void learn_schema(void)
{
	json_list values = { 0 };
	const char *key;
	json_t *value;
	size_t index;

	schema = json_load_file("docs/report.schema.json", 0, NULL);
	list_values(schema, &values);
	vec_foreach(part, &values) {
		json_t *members = json_object_get(*part, "properties");
		json_t *choices = json_object_get(*part, "enum");

		json_object_foreach(members, key, value)
			vec_push(&keys, key);
		json_array_foreach(choices, index, value)
			vec_push(&words, json_string_value(value) ?: "");
	}
	vec_deinit(&values);
	require(keys.count && words.count);
}

/* A value with every member that this part of the schema knows, which no real report has. */
static json_t *example_of(const json_t *part, unsigned number)
{
	const char *reference = json_get_text(part, "$ref");
	const json_t *choices = json_object_get(part, "enum");
	json_t *members = json_object_get(part, "properties"), *member;
	const char *key;

	if (reference)
		return example_of(
			json_object_get(json_object_get(schema, "$defs"), text_basename(reference)),
			number);
	if (choices)
		return json_copy(json_array_get(choices, number % json_array_size(choices)));
	if (member_equals(part, "type", "array"))
		return json_pack("[o]", example_of(json_object_get(part, "items"), number));
	if (member_equals(part, "type", "boolean"))
		return json_boolean(number % 2);
	if (member_equals(part, "format", "date-time"))
		return json_string("2026-03-12T12:00:00.5Z");
	if (member_equals(part, "type", "string"))
		return json_string(json_object_get(part, "pattern") ? "0x10" : "a\nb");
	if (!members)
		return json_integer(1);

	json_t *object = json_object();
	json_object_foreach(members, key, member)
		json_object_set_new(object, key, example_of(member, number));
	return object;
}

/* Takes over the report. */
static void seed_report(json_t *report)
{
	require(report);

	cleanup(freep) char *text = report_encode(report);
	cleanup(freep) char *line = xasprintf("%s\n", text);
	harness_seed(line, strlen(line));
	json_decref(report);
}

void harness_prepare(void)
{
	cleanup(closep) int fd = file_open_regular(AT_FDCWD, "tests/fixtures/trace-format-1.trc");
	cleanup(file_view_deinit) struct file_view trace = { 0 };

	learn_schema();
	require(file_view_init(fd, &trace) == 0);
	harness_seed(trace.data, trace.size);
	seed_report(json_load_file(SAMPLE_PATH, 0, NULL));
	seed_report(json_load_file(SNAPSHOT_PATH, 0, NULL));
	seed_report(json_load_file("tests/fixtures/report-format-1.json", 0, NULL));
	for (unsigned point = 0; point < POINT_COUNT; point++) {
		json_t *report = example_of(schema, point);

		json_set_int(report, "format", REPORT_FORMAT);
		json_set_text(json_array_get(json_object_get(report, "events"), 0), "id",
			      points[point].id);
		seed_report(report);
	}
}

static void show_trace(const uint8_t *data, size_t size, FILE *out)
{
	cleanup(trace_deinit) struct trace trace = { 0 };
	struct trace_damage damage;

	if (trace_add_file(&trace, data, size, &damage))
		return;
	trace_sort(&trace);
	trace_print_text(out, &trace);
	trace_print_json(out, &trace);
	trace_print_chrome(out, &trace);
	trace_tell_losses(&trace);
}

static json_t *load_report(int fd, enum report_extent extent)
{
	cleanup(freep) char *path = xasprintf("/proc/self/fd/%d", fd);
	struct report_problem problem;
	json_t *report = NULL;

	report_load_at(AT_FDCWD, path, 0, extent, &report, &problem);
	return report;
}

static void show_report(const uint8_t *data, size_t size, FILE *out)
{
	cleanup(closep) int fd = file_from_bytes(data, size);
	cleanup(json_decrefp) json_t *head = load_report(fd, size % 2 ? REPORT_HEAD : REPORT_CAUSE);
	cleanup(json_decrefp) json_t *report = head ? load_report(fd, REPORT_WHOLE) : NULL;
	cleanup(json_decrefp) json_t *list = head ? json_pack("[o]", report_summary(head)) : NULL;

	if (list)
		summaries_print_text(out, list, false);
	if (!report)
		return;

	cleanup(freep) char *headline = report_headline(report);
	fputs(headline, out);
	report_print_text(out, report, &(struct text_options){ 0 });
	report_print_text(out, report, &(struct text_options){ .all = true });
	report_print_mono(out, report);
	report_add_fingerprint(report);
	report_make_private(report);
	report_print_text(out, report, &(struct text_options){ 0 });
}

void harness_run(const uint8_t *data, size_t size)
{
	cleanup(freep) char *text = NULL;
	size_t length;
	FILE *out = must_alloc(open_memstream(&text, &length));

	if (size && data[0] == '{')
		show_report(data, size, out);
	else
		show_trace(data, size, out);
	fclose(out);
	/* No view may pass on what a terminal would obey. */
	for (size_t i = 0; i < length; i++)
		require((uint8_t)text[i] >= ' ' || text[i] == '\n');
}

/* A checksum is no defence against whoever crafts a file, so it must not stop the fuzzer. */
static void mend_checksums(uint8_t *data, size_t size)
{
	struct record_head head;

	for (size_t at = sizeof(struct trace_file_head); at + sizeof(head) <= size; at++) {
		memcpy(&head, data + at, sizeof(head));
		if (head.kind < RECORD_HEADER || head.kind > RECORD_END ||
		    head.size > size - at - sizeof(head))
			continue;
		head.checksum = record_checksum(data + at, head.size);
		memcpy(data + at, &head, sizeof(head));
		at += sizeof(head) + head.size - 1;
	}
}

/* libFuzzer changes the texts, since it knows what they were compared with. */
static json_t *mutate_value(const json_t *value, const json_t *other, struct fuzz *fuzz)
{
	json_int_t number = json_integer_value(value);
	char text[256];

	if (json_is_integer(value) && fuzz_below(fuzz, 4)) {
		fuzz_damage(fuzz, (uint8_t *)&number, sizeof(number), 1);
		return json_integer(fuzz_below(fuzz, 2) ? number : number / -2);
	}
	if (!json_is_string(value) || !fuzz_below(fuzz, 4))
		return json_deep_copy(other);
	if (!fuzz_below(fuzz, 3))
		return json_string(words.items[fuzz_below(fuzz, words.count)]);
	snprintf(text, sizeof(text), "%s", json_string_value(value));
	return json_stringn(text, LLVMFuzzerMutate((uint8_t *)text, strlen(text), sizeof(text)));
}

/* Changes, renames, repeats or drops one member of an object or array. */
static void mutate_json(json_t *root, struct fuzz *fuzz)
{
	json_list values = { 0 };
	json_t *parent;

	list_values(root, &values);
	do
		parent = values.items[fuzz_below(fuzz, values.count)];
	while (!json_is_object(parent) && !json_is_array(parent));

	const json_t *other = values.items[fuzz_below(fuzz, values.count)];
	size_t index = fuzz_below(fuzz, json_object_size(parent) + json_array_size(parent));
	void *member = json_object_iter(parent);
	uint64_t choice = fuzz_below(fuzz, 6);

	vec_deinit(&values);
	for (size_t i = 0; i < index; i++)
		member = json_object_iter_next(parent, member);

	json_t *value = member ? json_object_iter_value(member) : json_array_get(parent, index);
	const char *key = member ? json_object_iter_key(member) : "";
	if (json_is_array(parent) && choice == 0)
		json_array_remove(parent, index);
	else if (json_is_array(parent) && choice < 3)
		json_array_insert_new(parent, index, json_deep_copy(value ?: other));
	else if (json_is_array(parent))
		json_array_set_new(parent, index, mutate_value(value, other, fuzz));
	else if (choice == 0)
		json_object_del(parent, key);
	else if (choice < 3)
		json_object_set_new(parent, keys.items[fuzz_below(fuzz, keys.count)],
				    json_deep_copy(other));
	else
		json_object_set_new(parent, key, mutate_value(value, other, fuzz));
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t size_max, unsigned seed)
{
	cleanup(json_decrefp) json_t *report =
		seed % 16 ? json_loadb((const char *)data, size, 0, NULL) : NULL;

	if (!json_is_object(report)) {
		size = seed % 4 ? harness_mutate_in_place(data, size, seed, 0)
				: LLVMFuzzerMutate(data, size, size_max);
		mend_checksums(data, size);
		return size;
	}

	/* A run is slow, so it tries several changes. */
	struct fuzz fuzz = { .state = seed };
	for (uint64_t left = 1 + fuzz_below(&fuzz, 4); left; left--)
		mutate_json(report, &fuzz);

	cleanup(freep) char *text = report_encode(report);
	if (!text || strlen(text) >= size_max)
		return size;
	*(uint8_t *)mempcpy(data, text, strlen(text)) = '\n';
	return strlen(text) + 1;
}
