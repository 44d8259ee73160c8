#include "runtime/mono/assemblies.h"

#include <errno.h>
#include <string.h>

#include "base/json.h"
#include "base/text.h"
#include "base/warning.h"
#include "ecma/pdb.h"
#include "runtime/mono/mdb.h"

struct loaded {
	const struct module *module;
	struct assembly *assembly;
	bool symbols_sought;
	struct file_view symbols;
	struct mdb *mdb;
	struct pdb *pdb;
	char *symbols_path;
	int symbols_error;
};

struct assemblies {
	const struct target *target;
	VEC(struct loaded) list;
};

struct assemblies *assemblies_new(const struct target *target)
{
	struct assemblies *assemblies = xzalloc(sizeof(*assemblies));

	assemblies->target = target;
	vec_foreach(module, &target->modules) {
		struct loaded loaded = { .module = *module };
		const struct file_view *view = &loaded.module->view;

		if (view->data && assembly_open(view->data, view->size, &loaded.assembly) == 0)
			vec_push(&assemblies->list, loaded);
	}
	return assemblies;
}

void assemblies_free(struct assemblies *assemblies)
{
	if (!assemblies)
		return;
	vec_foreach(loaded, &assemblies->list) {
		mdb_free(loaded->mdb);
		pdb_free(loaded->pdb);
		file_view_deinit(&loaded->symbols);
		assembly_free(loaded->assembly);
		free(loaded->symbols_path);
	}
	vec_deinit(&assemblies->list);
	free(assemblies);
}

static struct loaded *loaded_find(const struct assemblies *assemblies, const char *mvid)
{
	vec_foreach(loaded, &assemblies->list)
		if (strcmp(assembly_mvid(loaded->assembly), mvid) == 0)
			return loaded;
	return NULL;
}

struct assembly *assemblies_find(const struct assemblies *assemblies, const char *mvid)
{
	const struct loaded *loaded = loaded_find(assemblies, mvid);

	return loaded ? loaded->assembly : NULL;
}

struct assembly *assemblies_of_module(const struct assemblies *assemblies,
				      const struct module *module)
{
	vec_foreach(loaded, &assemblies->list)
		if (loaded->module == module)
			return loaded->assembly;
	return NULL;
}

/* Takes over `path`. Returns true if the file is usable. */
static bool loaded_try_symbols(struct loaded *loaded, int root_fd, char *path, bool is_pdb)
{
	cleanup(freep) char *owned = path;
	cleanup(closep) int fd = file_open_in_root(root_fd, path);
	struct file_view *view = &loaded->symbols;

	if (fd == -ENOENT)
		return false;
	file_view_deinit(view);

	int err = fd < 0 ? fd : file_view_init(fd, view);
	if (!err && is_pdb)
		err = pdb_open(view->data, view->size, loaded->assembly, &loaded->pdb);
	else if (!err)
		err = mdb_open(view->data, view->size, assembly_mvid(loaded->assembly),
			       &loaded->mdb);
	free(loaded->symbols_path);
	loaded->symbols_path = take_ptr(owned);
	loaded->symbols_error = err;
	return !err;
}

/* In Mono's order: inside the assembly, then Name.pdb, then Name.dll.mdb. */
static void loaded_find_symbols(struct loaded *loaded, int root_fd)
{
	const char *path = loaded->module->path;

	loaded->symbols_sought = true;
	if (pdb_open_embedded(loaded->assembly, &loaded->pdb) == 0 || !path)
		return;

	const char *dot = strrchr(text_basename(path), '.');
	int stem = dot ? dot - path : (int)strlen(path);
	if (!loaded_try_symbols(loaded, root_fd, xasprintf("%.*s.pdb", stem, path), true))
		loaded_try_symbols(loaded, root_fd, xasprintf("%s.mdb", path), false);
}

void assemblies_describe_line(struct assemblies *assemblies, const char *mvid, uint32_t token,
			      uint32_t il_offset, json_t *frame)
{
	const struct target_files *files = &assemblies->target->files;
	struct loaded *loaded = files->search ? loaded_find(assemblies, mvid) : NULL;
	cleanup(freep) char *file = NULL;
	uint32_t line = 0;
	int err = -ENOENT;

	if (!loaded)
		return;
	if (!loaded->symbols_sought)
		loaded_find_symbols(loaded, files->root_fd);
	if (loaded->pdb)
		err = pdb_find_line(loaded->pdb, token, il_offset, &file, &line);
	else if (loaded->mdb)
		err = mdb_find_line(loaded->mdb, token, il_offset, &file, &line);

	if (!err) {
		json_set_text(frame, "file", file);
		json_set_int(frame, "line", line);
	} else if (err != -ENOENT) {
		loaded->symbols_error = err;
	}
}

static const char *symbols_problem(int err)
{
	switch (err) {
	case -ESTALE:
		return "belongs to another build of its assembly";
	case -ENOEXEC:
		return "is neither a portable PDB nor an .mdb file";
	case -ELOOP:
		return "is a symbolic link, which is not followed";
	case -EBADMSG:
		return "is damaged";
	default:
		return "is empty or cannot be read";
	}
}

void assemblies_warn(const struct assemblies *assemblies, json_t *report)
{
	vec_foreach(loaded, &assemblies->list)
		if (loaded->symbols_error)
			report_warn(report, "symbol-file", "source lines are missing: %s %s",
				    loaded->symbols_path ?: "an embedded PDB",
				    symbols_problem(loaded->symbols_error));
}
