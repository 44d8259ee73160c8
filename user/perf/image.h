/*
 * An ELF file that stands for a stretch of a process's generated code. Its methods lie as far apart
 * as they did there, so calls between them disassemble rightly, and one table unwinds them all.
 */
#pragma once

#include "perf/replay.h"

#define IMAGE_PAGE 4096

struct code_image {
	VEC(struct load *) loads; /* in order of address; none overlaps another */
	uint64_t base;		  /* the address in the process of the file's first byte */
	uint64_t head_size;	  /* with the unwind tables, which perf reads there; 0 with none */
	uint8_t build_id[BUILD_ID_BYTES];
	char *path;
	uint32_t mapped_in; /* the last epoch in which its head was mapped */
};

typedef VEC(struct code_image) image_list;

/*
 * Shares out the code that samples met, and sets each load's `image`. Returns false if some had to
 * go without the unwind tables that `has_stacks` calls for.
 */
bool images_plan(struct profiled *process, bool has_stacks, image_list *images);
void image_list_deinit(image_list *images);

/* The room that the headers take; and the unwind tables too, if wanted and if it has any rules. */
uint64_t image_head_size(const struct code_image *image, bool with_tables);

/* Sets its build id, and writes it. Logs nothing. */
int image_write(struct code_image *image, int fd);
