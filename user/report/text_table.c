#include "report/text_table.h"

#include <sys/param.h>

#include "base/vec.h"

#define GAP 2

void page_add_table(struct page *page, const struct table_column *columns, const json_t *rows,
		    cell_maker *make_cell)
{
	VEC(char *) cells = { 0 };
	VEC(size_t) widths = { 0 };
	const json_t *row;
	size_t i;

	for (const struct table_column *column = columns; column->title; column++) {
		vec_push(&cells, xstrdup(column->title));
		vec_push(&widths, page_width(column->title));
	}
	json_array_foreach(rows, i, row) {
		for (size_t column = 0; column < widths.count; column++) {
			cleanup(freep) char *text = make_cell(row, column);
			char *cell = page_fit(text, columns[column].width_max);

			widths.items[column] = MAX(widths.items[column], page_width(cell));
			vec_push(&cells, cell);
		}
	}
	for (i = 0; i < cells.count; page_end_line(page)) {
		for (size_t column = 0, start = 0; column < widths.count; column++, i++) {
			page_pad(page, start);
			page_add(page, i < widths.count ? STYLE_TITLE : STYLE_PLAIN, "%s",
				 cells.items[i]);
			start += widths.items[column] + GAP;
			free(cells.items[i]);
		}
	}
	vec_deinit(&cells);
	vec_deinit(&widths);
}
