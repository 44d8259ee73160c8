#include "counters/sheet.h"

#include <string.h>
#include <sys/param.h>

#include "base/bytes.h"
#include "base/json.h"
#include "counters/wording.h"

#define NAME_COLUMNS_MAX 56
#define VALUE_COLUMNS 16
#define READABLE_COLUMNS 11
#define RATE_COLUMNS 14

struct row {
	const struct counter *counter;
	char *key; /* in JSON */
	struct counter_value last;
	char *member; /* "key":value in JSON, if `last` is the last number that was printed */
};

struct sheet {
	struct counter_set *set;
	bool hides_secrets;
	VEC(struct row) rows;
	char *meta;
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

struct sheet *sheet_new(struct counter_set *set, const pattern_list *patterns, bool hides_secrets)
{
	struct sheet *sheet = xzalloc(sizeof(*sheet));
	json_t *meta = json_object();

	*sheet = (struct sheet){ .set = counter_set_ref(set), .hides_secrets = hides_secrets };
	vec_foreach(entry, &set->all) {
		const struct counter *counter = *entry;

		if (!patterns_select(patterns, counter))
			continue;
		vec_push(&sheet->rows,
			 (struct row){ .counter = counter,
				       .key = json_encode(json_string(counter->name)) });
		json_object_set_new(meta, counter->name,
				    json_pack("{ss ss ss ss}", "section", counter->section, "type",
					      counter_type_name(counter->type), "unit",
					      counter_unit_name(counter->unit), "variance",
					      counter_variance_name(counter->variance)));
		sheet->name_columns =
			MIN(MAX(sheet->name_columns, page_width(counter->name)), NAME_COLUMNS_MAX);
	}
	sheet->meta = json_encode(meta);
	return sheet;
}

void sheet_free(struct sheet *sheet)
{
	if (!sheet)
		return;
	vec_foreach(row, &sheet->rows) {
		free(row->key);
		free(row->member);
	}
	vec_deinit(&sheet->rows);
	free(sheet->meta);
	counter_set_unref(sheet->set);
	free(sheet);
}

bool sheet_fits(const struct sheet *sheet, const struct reading *reading)
{
	return sheet && sheet->set == reading->set;
}

static const char *sheet_lack(const struct sheet *sheet, const struct reading *reading,
			      const struct counter *counter)
{
	if (sheet->hides_secrets && counter->is_secret)
		return "a program's arguments are not served; 'jitscope counters' shows them";
	return reading->values[counter_index(counter)].lack;
}

static bool row_has_value(const struct row *row, const struct counter_value *value)
{
	if (!row->member)
		return false;
	if (row->counter->type == TYPE_STRING)
		return strcmp(row->last.text, value->text) == 0;
	return row->last.integer == value->integer;
}

/* Most counters do not change between two readings. */
static const char *row_member(struct row *row, const struct counter_value *value)
{
	bool is_text = row->counter->type == TYPE_STRING;

	if (row_has_value(row, value))
		return row->member;

	cleanup(freep) char *json = is_text ? json_encode(json_string(value->text))
					    : counter_value_exact(row->counter, value);
	free(row->member);
	/* The text is kept in the same block, after the member. */
	row->member = xasprintf("%s:%s%c%s", row->key, json, '\0', is_text ? value->text : "");
	row->last = *value;
	if (is_text)
		row->last.text = row->member + strlen(row->member) + 1;
	return row->member;
}

void sheet_print_json(struct sheet *sheet, const struct reading *reading, FILE *out)
{
	json_t *unavailable = json_object();
	const char *separator = "";

	fprintf(out, "{\"format\":1,\"pid\":%u,\"time\":\"%s\",\"counters\":{", reading->pid,
		boot_time_text(reading->vitals.time_ns).text);
	vec_foreach(row, &sheet->rows) {
		const char *lack = sheet_lack(sheet, reading, row->counter);

		json_set_text(unavailable, row->counter->name, lack);
		if (lack)
			continue;
		fputs_unlocked(separator, out);
		fputs_unlocked(row_member(row, reading_value(reading, row->counter)), out);
		separator = ",";
	}
	json_set_text(unavailable, "*", sheet->set->lack);

	cleanup(freep) char *lacks = json_encode(unavailable);
	fputs_unlocked("},\"meta\":", out);
	fputs_unlocked(sheet->meta, out);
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
		const char *lack = sheet_lack(sheet, reading, row->counter);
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
