/* The text of one call, built on the stack. */
#pragma once

#include <linux/types.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "hook.h"

struct text {
	size_t size;
	bool is_cut;
	char bytes[EVENT_TEXT_MAX + 1];
};

/* Starts it with a method's name. */
void text_init(struct text *text, const char *name);

/* Ends the name; what follows is the detail. */
void text_add_break(struct text *text);
void text_add(struct text *text, const char *format, ...) __attribute__((format(printf, 2, 3)));

#define STRING_UNITS_MAX 128

/* Adds the first `count` UTF-16 units of a string that has `length`, between quotes. */
void text_add_string(struct text *text, char quote, const uint16_t *units, size_t count,
		     size_t length);
