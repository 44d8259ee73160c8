/* Writes recipes (see recipe.h) with named labels in place of step numbers. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/shared.h"

#define RECIPE_LABELS_MAX 64

/* Not a step: it gives the next step the name `target`. */
#define OP_LABEL 0xffff

#define R_LABEL(label)                \
	{                             \
		OP_LABEL, label, 0, 0 \
	}
#define R_END                   \
	{                       \
		OP_END, 0, 0, 0 \
	}
#define R_COPY(offset, size)             \
	{                                \
		OP_COPY, 0, offset, size \
	}
#define R_COPY_N(offset, size)             \
	{                                  \
		OP_COPY_N, 0, offset, size \
	}
#define R_STRING                   \
	{                          \
		OP_STRING, 0, 0, 0 \
	}
#define R_LOAD(offset, size)             \
	{                                \
		OP_LOAD, 0, offset, size \
	}
#define R_LOAD_OBJECT(offset, size)             \
	{                                       \
		OP_LOAD_OBJECT, 0, offset, size \
	}
#define R_LOAD_ULEB                   \
	{                             \
		OP_LOAD_ULEB, 0, 0, 0 \
	}
#define R_BITS(shift, mask)             \
	{                               \
		OP_BITS, 0, shift, mask \
	}
#define R_LIMIT(most)                \
	{                            \
		OP_LIMIT, 0, 0, most \
	}
#define R_IF(value, label)             \
	{                              \
		OP_IF, label, 0, value \
	}
#define R_GOTO(label)                \
	{                            \
		OP_GOTO, label, 0, 0 \
	}
#define R_ADVANCE(offset, size)             \
	{                                   \
		OP_ADVANCE, 0, offset, size \
	}
#define R_FOLLOW(offset)                \
	{                               \
		OP_FOLLOW, 0, offset, 0 \
	}
#define R_GLOBAL(address)                \
	{                                \
		OP_GLOBAL, 0, address, 0 \
	}
#define R_VISIT(offset, label)             \
	{                                  \
		OP_VISIT, label, offset, 0 \
	}
#define R_VISIT_EACH(offset, label)             \
	{                                       \
		OP_VISIT_EACH, label, offset, 0 \
	}

/* The step that each label names. */
struct recipe_labels {
	uint16_t step[RECIPE_LABELS_MAX];
};

/* Fills the book's steps. A source that does not fit, or lacks a label, is a bug and aborts. */
struct recipe_labels recipe_book_write(struct recipe_book *book, const struct recipe_step *source,
				       size_t count);
