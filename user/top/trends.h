/* The recent past of one process, as a line of bars for each figure. */
#pragma once

#include "top/table.h"

#define TRENDS_LINES 8

/* A bar stands for a second. Where a figure is not known, the line says why. */
void trends_print(struct board *board, const struct board_entry *entry, size_t width,
		  bool has_blocks, struct page *page);
