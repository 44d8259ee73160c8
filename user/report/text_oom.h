/* The lines of an OOM kill that say where the memory went. */
#pragma once

#include <jansson.h>

#include "report/text_page.h"

void page_add_oom(struct page *page, const json_t *report);
