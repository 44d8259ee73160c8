/* The source lines of one assembly, from its portable PDB or its .mdb file. */
#pragma once

#include "base/file.h"
#include "base/vec.h"
#include "ecma/assembly.h"

/* From the native offset on, a method's code is that of the offset in its IL. */
struct seq_point {
	uint32_t il_offset;
	uint32_t native_offset;
};

typedef VEC(struct seq_point) seq_point_list;

struct symbol_file {
	struct file_view view;
	struct mdb *mdb;
	struct pdb *pdb;
	char *path;
	int error; /* why one that is there cannot be used */
};

/* `path` is the assembly's, or NULL. The assembly is not used after the call. */
void symbol_file_init(const struct assembly *assembly, int root_fd, const char *path,
		      struct symbol_file *ret);
void symbol_file_deinit(struct symbol_file *symbols);

/* The caller frees the file's name. */
bool symbol_file_find_line(struct symbol_file *symbols, uint32_t token, uint32_t il_offset,
			   char **ret_file, uint32_t *ret_line);

/* A malloc'ed sentence, if `error` is set. */
char *symbol_file_problem(const struct symbol_file *symbols);
