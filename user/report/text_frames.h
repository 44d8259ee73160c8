/* A stack in the text form: one line a frame, in columns. */
#pragma once

#include <jansson.h>

#include "report/text_page.h"

/* A stack of more than `whole` frames shows its `inner` innermost and `outer` outermost. */
struct stack_limits {
	size_t whole;
	size_t inner;
	size_t outer;
};

/* The frame's function with no signature, or what identifies it without a name; malloc'ed. */
char *frame_brief(const json_t *report, const json_t *frame);

void page_add_stack(struct page *page, const json_t *report, const json_t *thread,
		    struct stack_limits limits);
