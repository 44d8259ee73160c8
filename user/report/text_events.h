/* The recorder's last events in the text form. */
#pragma once

#include <jansson.h>

#include "report/text_page.h"

void page_add_events(struct page *page, const json_t *report);

/* A thread's own, under its stack. */
void page_add_thread_events(struct page *page, const json_t *report, const json_t *thread);
