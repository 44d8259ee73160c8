/*
 * Prints the chosen counters of one set, as JSON or as a table. What stays the same from one
 * reading to the next is encoded once.
 */
#pragma once

#include "counters/pattern.h"
#include "counters/reading.h"
#include "report/text_page.h"

struct sheet;

struct sheet *sheet_new(struct counter_set *set, const pattern_list *patterns, bool hides_secrets);
void sheet_free(struct sheet *sheet);
DEFINE_CLEANUP(struct sheet *, sheet_free)

/* Whether it can print that reading. NULL can print none. */
bool sheet_fits(const struct sheet *sheet, const struct reading *reading);

/* One object, with no newline. */
void sheet_print_json(struct sheet *sheet, struct reading *reading, FILE *out);

/* With rates if there is an `earlier` reading. */
void sheet_print_table(const struct sheet *sheet, const struct reading *reading,
		       const struct reading *earlier, struct page *page);
