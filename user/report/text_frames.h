/* A stack in the text form: one line a frame, in columns. */
#pragma once

#include <jansson.h>

#include "report/text_page.h"

/* A stack of more than `whole` frames shows its `inner` innermost and `outer` outermost. */
struct stack_limits {
	size_t whole;
	size_t inner;
	size_t outer;
	size_t columns; /* past which a frame's name is cut */
};

/* The frame's function with no signature, or what identifies it without a name; malloc'ed. */
char *frame_brief(const json_t *report, const json_t *frame);

/* Adds the frame's function and its place to the current line. */
void page_add_call(struct page *page, const json_t *report, const json_t *frame);

void page_add_stack(struct page *page, const json_t *report, const json_t *thread,
		    struct stack_limits limits);
