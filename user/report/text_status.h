/* What threads are doing apart from their stacks, in the text form. */
#pragma once

#include <jansson.h>

#include "report/text_page.h"
#include "report/thread_groups.h"

/* One line on how the samples differ, if there were several. */
void page_add_motion(struct page *page, const json_t *report);

/* Lines for the virtual thread that it carries and the lock that it waits for, if any. */
void page_add_thread_ties(struct page *page, const json_t *thread);

/* Lines for a group of a snapshot, whose threads agree in all but their CPU times. */
void page_add_group_status(struct page *page, const json_t *report,
			   const struct thread_group *group);

/* The ties that all threads of the group share. */
void page_add_group_ties(struct page *page, const struct thread_group *group);
