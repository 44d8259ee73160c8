/* Finds what the JIT has compiled, by the runtime's own maps from addresses to methods. */
#pragma once

#include "runtime/coreclr/build.h"

/* A method's code, compiled by the JIT or ahead of time. */
struct clr_code {
	struct memory *memory; /* which has all that follows */
	uint64_t start;
	uint32_t size;
	uint64_t base;	    /* what the addresses in its functions count from */
	uint64_t functions; /* its body, and then its funclets */
	uint32_t function_count;
	uint64_t debug_info; /* or 0 */

	/* Only from the JIT. */
	uint64_t header, method;
};

enum code_lookup {
	LOOKUP_FOUND,
	LOOKUP_NONE, /* the address is a stub's, or not the JIT's */
	LOOKUP_UNREADABLE,
};

enum code_lookup clr_find_code(const struct clr *clr, uint64_t address, struct clr_code *ret);

/* The runtime's record of the module whose precompiled image holds `address`; or 0. */
uint64_t clr_find_image_module(const struct clr *clr, uint64_t address);

/* Sets `start` and `size` from the functions. */
bool clr_code_measure(struct clr_code *code);

struct code_heap {
	uint64_t begin, end, node;
};

typedef VEC(struct code_heap) heap_list;

/* In order of address. False if the map could not be read whole. */
bool clr_list_heaps(const struct clr *clr, heap_list *heaps);

/* Likewise for the methods in them. */
typedef void code_visitor(void *context, const struct clr_code *code);
bool clr_visit_code(const struct clr *clr, code_visitor *visit, void *context);
