/* Writes recipes (see recipe.h) with named labels in place of step numbers. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/shared.h"

#define RECIPE_LABELS_MAX 96

/* Not a step: it gives the next step the name `target`. */
#define OP_LABEL 0xff

#define R_STEP(op, reg, label, offset, size) ((struct recipe_step){ op, reg, label, offset, size })

#define R_LABEL(label) R_STEP(OP_LABEL, 0, label, 0, 0)
#define R_END R_STEP(OP_END, 0, 0, 0, 0)
#define R_COPY(offset, size) R_STEP(OP_COPY, 0, 0, offset, size)
#define R_COPY_N(offset, size) R_STEP(OP_COPY_N, 0, 0, offset, size)
#define R_STRING R_STEP(OP_STRING, 0, 0, 0, 0)
#define R_LOAD(offset, size) R_STEP(OP_LOAD, 0, 0, offset, size)
#define R_PEEK(offset, size) R_STEP(OP_PEEK, 0, 0, offset, size)
#define R_LOAD_OBJECT(offset, size) R_STEP(OP_LOAD_OBJECT, 0, 0, offset, size)
#define R_LOAD_ULEB R_STEP(OP_LOAD_ULEB, 0, 0, 0, 0)
#define R_BITS(shift, mask) R_STEP(OP_BITS, 0, 0, shift, mask)
#define R_LIMIT(most) R_STEP(OP_LIMIT, 0, 0, 0, most)
#define R_SET(reg, plus) R_STEP(OP_SET, reg, 0, 0, plus)
#define R_ADD(reg, plus) R_STEP(OP_ADD, reg, 0, 0, plus)
#define R_SUBTRACT(reg, plus) R_STEP(OP_SUBTRACT, reg, 0, 0, plus)
#define R_MULTIPLY(reg, plus) R_STEP(OP_MULTIPLY, reg, 0, 0, plus)
#define R_DIVIDE(reg, plus) R_STEP(OP_DIVIDE, reg, 0, 0, plus)
#define R_AND(reg, plus) R_STEP(OP_AND, reg, 0, 0, plus)
#define R_STORE(reg) R_STEP(OP_STORE, reg, 0, 0, 0)
#define R_IF(value, label) R_STEP(OP_IF, 0, label, 0, value)
#define R_IF_SAME(reg, label) R_STEP(OP_IF, reg, label, 0, 0)
#define R_IF_BELOW(reg, plus, label) R_STEP(OP_IF_BELOW, reg, label, 0, plus)
#define R_GOTO(label) R_STEP(OP_GOTO, 0, label, 0, 0)
#define R_ONCE R_STEP(OP_ONCE, 0, 0, 0, 0)
#define R_ADVANCE(offset, size) R_STEP(OP_ADVANCE, 0, 0, offset, size)
#define R_FOLLOW(offset) R_STEP(OP_FOLLOW, 0, 0, offset, 0)
#define R_GLOBAL(address) R_STEP(OP_GLOBAL, 0, 0, address, 0)
#define R_VISIT(offset, label) R_STEP(OP_VISIT, 0, label, offset, 0)
#define R_VISIT_EACH(offset, label) R_STEP(OP_VISIT_EACH, 0, label, offset, 0)
#define R_VISIT_AT(label) R_STEP(OP_VISIT_AT, 0, label, 0, 0)
#define R_GO(reg) R_SET(reg, 0), R_STORE(RECIPE_AT)
#define R_KEEP(from, reg) R_SET(from, 0), R_STORE(reg)
#define R_CONSTANT(reg, value) R_SET(RECIPE_ZERO, value), R_STORE(reg)

#define R_EVENT_VALUE(index) R_STEP(OP_EVENT_VALUE, 0, 0, index, 0)
#define R_EVENT_BYTES(offset) R_STEP(OP_EVENT_BYTES, 0, 0, offset, 0)
#define R_EVENT_STRING R_STEP(OP_EVENT_STRING, 0, 0, 0, 0)
#define R_EVENT_CHARS(text) recipe_chars_step(text, sizeof(text) - 1)
#define R_EVENT_SEAL(marks) R_STEP(OP_EVENT_SEAL, 0, 0, marks, 0)

/* For up to eight bytes. */
struct recipe_step recipe_chars_step(const char *text, size_t size);

/* The step that each label names. */
struct recipe_labels {
	uint16_t step[RECIPE_LABELS_MAX];
};

/* Fills the book's steps. A source that does not fit, or lacks a label, is a bug and aborts. */
struct recipe_labels recipe_book_write(struct recipe_book *book, const struct recipe_step *source,
				       size_t count);
