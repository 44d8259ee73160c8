#include "counters/sheet.h"

#include <string.h>
#include <sys/param.h>

#include "base/bytes.h"
#include "base/json.h"
#include "base/redaction.h"
#include "counters/wording.h"

#define NAME_COLUMNS_MAX 56
#define VALUE_COLUMNS 16
#define READABLE_COLUMNS 11
#define RATE_COLUMNS 14

struct row {
	const struct counter *counter;
	char *key;	/* in JSON */
	uint32_t index; /* of the counter, which is then not touched while its value stays */
	uint32_t size;	/* of its part of `members` */
	bool is_text, is_hidden;
};

struct sheet {
	struct counter_set *set;
	VEC(struct row) rows;
	char *meta;
	size_t meta_size;
	struct reading *last; /* that was printed as JSON */
	struct bytes members; /* ,"key":value for each value of `last` */
	size_t name_columns;
};

/* Takes over `json`. Numbers are written as they were read. */
static char *json_encode(json_t *json)
{
	char *text = json_dumps(json, JSON_COMPACT | JSON_ENSURE_ASCII | JSON_ENCODE_ANY |
					      JSON_REAL_PRECISION(15));

	json_decref(json);
	return must_alloc(text);
}

/* A text may be a path or a method's name. */
static bool counter_is_secret(const struct counter *counter)
{
	return counter->is_secret || (counter->type == TYPE_STRING && redacts(REDACT_ANY));
}

struct sheet *sheet_new(struct counter_set *set, const pattern_list *patterns, bool hides_secrets)
{
	struct sheet *sheet = xzalloc(sizeof(*sheet));
	json_t *meta = json_object();

	*sheet = (struct sheet){ .set = counter_set_ref(set) };
	vec_foreach(entry, &set->all) {
		const struct counter *counter = *entry;

		if (!patterns_select(patterns, counter) || (hides_secrets && redacts(REDACT_NAMES)))
			continue;
		vec_push(&sheet->rows,
			 (struct row){ .counter = counter,
				       .key = json_encode(json_string(counter->name)),
				       .index = counter_index(counter),
				       .is_text = counter->type == TYPE_STRING,
				       .is_hidden = hides_secrets && counter_is_secret(counter) });
		json_object_set_new(meta, counter->name,
				    json_pack("{ss ss ss ss}", "section", counter->section, "type",
					      counter_type_name(counter->type), "unit",
					      counter_unit_name(counter->unit), "variance",
					      counter_variance_name(counter->variance)));
		sheet->name_columns =
			MIN(MAX(sheet->name_columns, page_width(counter->name)), NAME_COLUMNS_MAX);
	}
	sheet->meta = json_encode(meta);
	sheet->meta_size = strlen(sheet->meta);
	return sheet;
}

void sheet_free(struct sheet *sheet)
{
	if (!sheet)
		return;
	vec_foreach(row, &sheet->rows)
		free(row->key);
	reading_unref(sheet->last);
	bytes_deinit(&sheet->members);
	vec_deinit(&sheet->rows);
	free(sheet->meta);
	counter_set_unref(sheet->set);
	free(sheet);
}

bool sheet_fits(const struct sheet *sheet, const struct reading *reading)
{
	return sheet && sheet->set == reading->set;
}

static const char *row_lack(const struct row *row, const struct reading *reading)
{
	if (row->is_hidden)
		return row->counter->is_secret ? "a program's arguments are not served; 'jitscope "
						 "counters' shows them"
					       : "--redact keeps all texts back";
	return reading->values[row->index].lack;
}

static bool row_is_same(const struct row *row, const struct reading *a, const struct reading *b)
{
	const struct counter_value *left = &a->values[row->index], *right = &b->values[row->index];

	return row->is_text ? strcmp(left->text, right->text) == 0
			    : left->integer == right->integer;
}

static void row_encode(const struct row *row, const struct reading *reading, struct bytes *out)
{
	const struct counter_value *value = &reading->values[row->index];
	cleanup(freep) char *json = row->is_text ? json_encode(json_string(value->text))
						 : counter_value_exact(row->counter, value);
	cleanup(freep) char *member = xasprintf(",%s:%s", row->key, json);

	bytes_add(out, member, strlen(member));
}

/* Most counters do not change between two readings. Returns the reasons for those that lack. */
static json_t *sheet_update_members(struct sheet *sheet, struct reading *reading)
{
	json_t *unavailable = json_object();
	struct bytes members = { 0 };
	size_t at = 0;

	vec_foreach(row, &sheet->rows) {
		const char *lack = row_lack(row, reading);
		size_t start = members.size;

		if (lack)
			json_set_text(unavailable, row->counter->name, lack);
		else if (row->size && row_is_same(row, sheet->last, reading))
			bytes_add(&members, sheet->members.data + at, row->size);
		else
			row_encode(row, reading, &members);
		at += row->size;
		row->size = members.size - start;
	}
	json_set_text(unavailable, "*",
		      redacts(REDACT_NAMES)
			      ? "--redact keeps back all names, and a program may name a counter"
			      : sheet->set->lack);
	bytes_deinit(&sheet->members);
	sheet->members = members;
	reading_ref(reading);
	reading_unref(sheet->last);
	sheet->last = reading;
	return unavailable;
}

void sheet_print_json(struct sheet *sheet, struct reading *reading, FILE *out)
{
	cleanup(freep) char *lacks = json_encode(sheet_update_members(sheet, reading));

	fprintf(out, "{\"format\":1,\"pid\":%u,\"time\":\"%s\",\"counters\":{", reading->pid,
		boot_time_text(reading->vitals.time_ns).text);
	if (sheet->members.size)
		fwrite(sheet->members.data + 1, 1, sheet->members.size - 1, out);
	fputs("},\"meta\":", out);
	fwrite(sheet->meta, 1, sheet->meta_size, out);
	fprintf(out, ",\"unavailable\":%s}", lacks);
}

static void page_add_number(struct page *page, const struct counter *counter,
			    const struct reading *reading, const struct reading *earlier)
{
	const struct counter_value *value = reading_value(reading, counter);
	cleanup(freep) char *exact = counter_value_exact(counter, value);
	cleanup(freep) char *readable = counter_value_readable(counter, value);
	cleanup(freep) char *rate = counter_rate(counter, reading, earlier);

	page_add(page, STYLE_PLAIN, "%*s", VALUE_COLUMNS, exact);
	if (readable || rate)
		page_add(page, STYLE_FAINT, " %*s", READABLE_COLUMNS, readable ?: "");
	if (rate)
		page_add(page, STYLE_PLAIN, " %*s", RATE_COLUMNS, rate);
}

void sheet_print_table(const struct sheet *sheet, const struct reading *reading,
		       const struct reading *earlier, struct page *page)
{
	page_add(page, STYLE_TITLE, "%-*s  %*s", (int)sheet->name_columns, "NAME", VALUE_COLUMNS,
		 "VALUE");
	if (earlier)
		page_add(page, STYLE_TITLE, " %*s", READABLE_COLUMNS + 1 + RATE_COLUMNS, "RATE");
	page_end_line(page);
	vec_foreach(row, &sheet->rows) {
		const char *lack = row_lack(row, reading);
		const char *text = reading_text(reading, row->counter);

		page_add(page, STYLE_PLAIN, "%s  ", row->counter->name);
		page_pad(page, sheet->name_columns + 2);
		if (lack)
			page_add(page, STYLE_WARNING, "unavailable: %s", lack);
		else if (text)
			page_add(page, STYLE_PLAIN, "\"%s\"", text);
		else
			page_add_number(page, row->counter, reading, earlier);
		page_end_line(page);
	}
}
