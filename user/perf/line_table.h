/* The least DWARF that gives addr2line, objdump and libdw the lines of an image. */
#pragma once

#include "perf/image.h"

struct line_table {
	struct bytes info, abbreviations, lines, ranges;
};

/* `ret` stays empty if no load has lines. */
void line_table_init(const struct code_image *image, struct line_table *ret);
void line_table_deinit(struct line_table *table);
