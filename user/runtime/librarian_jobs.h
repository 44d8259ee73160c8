/* What both Mono and CoreCLR ask of a librarian: a method's lines, and the code in a file. */
#pragma once

#include "runtime/code_sink.h"

/* The first is for a job, which has the assemblies at hand. Offsets in the code must not fall. */
void assemblies_list_lines(struct assemblies *assemblies, const char *mvid, uint32_t token,
			   const seq_point_list *points, line_list *lines);
void librarian_list_lines(struct code_sink *sink, struct volume *volume, uint32_t token,
			  const seq_point_list *points, line_list *lines);

/* Runs in the child, and adds the methods that `mapping` of the file `fd` holds to `out`. */
typedef void file_code_lister(struct assemblies *assemblies, const struct mapping *mapping, int fd,
			      struct code_sink *out);

/* Gives the sink those methods. `volume` is as for librarian_ask(). */
void librarian_export_file(struct code_sink *sink, struct volume *volume, size_t file,
			   file_code_lister *lister);
