/* Who waits for whom, in the text form. */
#pragma once

#include <jansson.h>

#include "report/text_page.h"

/* One line: what the analysis found, or why there was none. */
void page_add_locks(struct page *page, const json_t *report);

/* A paragraph for each cycle. */
void page_add_deadlocks(struct page *page, const json_t *report);

/* Ends the line with the lock that `waits_for` describes and its owner. */
void page_add_awaited(struct page *page, const json_t *waits_for);
