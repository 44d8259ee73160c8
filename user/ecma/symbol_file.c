#include "ecma/symbol_file.h"

#include <errno.h>
#include <string.h>

#include "base/text.h"
#include "ecma/mdb.h"
#include "ecma/pdb.h"

struct search {
	const struct assembly *assembly;
	int root_fd;
};

/* Takes over `path`. Returns true if the file is usable. */
static bool symbols_try(struct symbol_file *symbols, const struct search *search, char *path,
			bool is_pdb)
{
	cleanup(freep) char *owned = path;
	cleanup(closep) int fd = file_open_in_root(search->root_fd, path);
	struct file_view *view = &symbols->view;

	if (fd == -ENOENT)
		return false;
	file_view_deinit(view);

	int err = fd < 0 ? fd : file_view_init(fd, view);
	if (!err && is_pdb)
		err = pdb_open(view->data, view->size, search->assembly, &symbols->pdb);
	else if (!err)
		err = mdb_open(view->data, view->size, assembly_mvid(search->assembly),
			       &symbols->mdb);
	free(symbols->path);
	symbols->path = take_ptr(owned);
	symbols->error = err;
	return !err;
}

/* In Mono's order: inside the assembly, then Name.pdb, then Name.dll.mdb. */
void symbol_file_init(const struct assembly *assembly, int root_fd, const char *path,
		      struct symbol_file *ret)
{
	const struct search search = { assembly, root_fd };

	*ret = (struct symbol_file){ 0 };
	if (pdb_open_embedded(assembly, &ret->pdb) == 0 || !path)
		return;

	const char *dot = strrchr(text_basename(path), '.');
	int stem = dot ? dot - path : (int)strlen(path);
	if (!symbols_try(ret, &search, xasprintf("%.*s.pdb", stem, path), true))
		symbols_try(ret, &search, xasprintf("%s.mdb", path), false);
}

void symbol_file_deinit(struct symbol_file *symbols)
{
	mdb_free(symbols->mdb);
	pdb_free(symbols->pdb);
	file_view_deinit(&symbols->view);
	free(symbols->path);
}

bool symbol_file_find_line(struct symbol_file *symbols, uint32_t token, uint32_t il_offset,
			   char **ret_file, uint32_t *ret_line)
{
	int err = -ENOENT;

	if (symbols->pdb)
		err = pdb_find_line(symbols->pdb, token, il_offset, ret_file, ret_line);
	else if (symbols->mdb)
		err = mdb_find_line(symbols->mdb, token, il_offset, ret_file, ret_line);
	if (err && err != -ENOENT)
		symbols->error = err;
	return !err;
}

static const char *error_reason(int err)
{
	switch (err) {
	case -ESTALE:
		return "belongs to another build of its assembly";
	case -ENOEXEC:
		return "is neither a portable PDB nor an .mdb file";
	case -ELOOP:
		return "is a symbolic link, which is not followed";
	case -EFBIG:
		return "is too large";
	case -EBADMSG:
		return "is damaged";
	default:
		return "is empty or cannot be read";
	}
}

char *symbol_file_problem(const struct symbol_file *symbols)
{
	return xasprintf("source lines are missing: %s %s", symbols->path ?: "an embedded PDB",
			 error_reason(symbols->error));
}
