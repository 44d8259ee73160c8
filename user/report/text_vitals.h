/* The lines of a report on the runtime's key figures, and on the collections before it. */
#pragma once

#include <jansson.h>

#include "report/text_page.h"

void page_add_vitals(struct page *page, const json_t *report);

/* Adds the size that `key` has, and the words after it; or nothing. */
void page_item_bytes(struct page *page, const json_t *vitals, const char *key, const char *words);
