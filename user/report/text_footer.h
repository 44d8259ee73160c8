/* The end of the text form: memory, warnings, and an account of what the capture lost. */
#pragma once

#include <jansson.h>

#include "report/text_page.h"

void page_add_footer(struct page *page, const json_t *report);
