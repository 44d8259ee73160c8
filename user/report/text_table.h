/* A table whose columns are as wide as their cells. */
#pragma once

#include <jansson.h>

#include "report/text_page.h"

struct table_column {
	const char *title;
	size_t width_max;
};

/* Returns the malloc'ed text of a row in the column of that index. */
typedef char *cell_maker(const json_t *row, size_t column);

/* `columns` end with a zeroed one. */
void page_add_table(struct page *page, const struct table_column *columns, const json_t *rows,
		    cell_maker *make_cell);
