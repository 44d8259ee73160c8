/* Wraps call frame instructions in an .eh_frame and its index, the .eh_frame_hdr. */
#pragma once

#include "base/bytes.h"
#include "base/cursor.h"

struct frame_rules {
	uint64_t start;
	uint32_t size;
	const uint8_t *rules;
	size_t rules_size;
};

/*
 * Appends both tables for code that is in order of address and within 2 GB of `address`, where they
 * are to lie. Returns the size of the index, which comes last.
 */
size_t eh_frame_write(struct bytes *out, uint64_t address, const struct frame_rules *code,
		      size_t count);

/* The instructions of the first function in tables that eh_frame_write() made; else empty. */
struct cursor eh_frame_first_rules(struct cursor tables);
