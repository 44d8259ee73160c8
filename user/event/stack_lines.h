/* The lines of a jstacktrace. */
#pragma once

#include <jansson.h>

struct stack_style {
	unsigned depth;	      /* the most frames */
	unsigned compression; /* 1 shortens the names, and 2 also leaves out the places */
};

/* `number` counts the frames from 1, and is 0 for a remark. */
typedef void stack_line_handler(void *context, unsigned number, const char *text);

/* It has the managed frames of `frames`, or all of them if none is. */
void stack_lines_visit(const json_t *frames, struct stack_style style, stack_line_handler *handler,
		       void *context);
