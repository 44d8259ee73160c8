/* Threads in the text form: the one that leads in full, and the others grouped by stack. */
#pragma once

#include <jansson.h>

#include "report/text_page.h"

void page_add_lead_thread(struct page *page, const json_t *report);
void page_add_other_threads(struct page *page, const json_t *report);

/* For a snapshot, where no thread leads: every group, with its state and its whole stack. */
void page_add_all_threads(struct page *page, const json_t *report);
