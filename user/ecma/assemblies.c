#include "ecma/assemblies.h"

#include <string.h>

#include "base/json.h"
#include "base/warning.h"

struct loaded {
	const uint8_t *data;
	const char *path;
	struct assembly *assembly;
	bool symbols_sought;
	struct symbol_file symbols;
	bool is_told;
	int told_error;
};

struct assemblies {
	int root_fd;
	bool wants_symbols;
	VEC(struct loaded) list;
};

struct assemblies *assemblies_new(int root_fd, bool wants_symbols)
{
	return xmemdup(&(struct assemblies){ root_fd, wants_symbols, {} },
		       sizeof(struct assemblies));
}

struct assembly *assemblies_add(struct assemblies *assemblies, const struct file_view *view,
				const char *path)
{
	struct loaded loaded = { .data = view->data, .path = path };

	if (view->data && assembly_open(view->data, view->size, &loaded.assembly) == 0)
		vec_push(&assemblies->list, loaded);
	return loaded.assembly;
}

struct assemblies *assemblies_of_target(const struct target *target)
{
	struct assemblies *assemblies = assemblies_new(target->files.root_fd, target->files.search);

	vec_foreach(module, &target->modules)
		assemblies_add(assemblies, &(*module)->view, (*module)->path);
	return assemblies;
}

void assemblies_free(struct assemblies *assemblies)
{
	if (!assemblies)
		return;
	vec_foreach(loaded, &assemblies->list) {
		symbol_file_deinit(&loaded->symbols);
		assembly_free(loaded->assembly);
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
		if (loaded->data == module->view.data)
			return loaded->assembly;
	return NULL;
}

struct symbol_file *assemblies_symbols(struct assemblies *assemblies, const char *mvid)
{
	struct loaded *loaded = assemblies->wants_symbols ? loaded_find(assemblies, mvid) : NULL;

	if (!loaded)
		return NULL;
	if (!loaded->symbols_sought)
		symbol_file_init(loaded->assembly, assemblies->root_fd, loaded->path,
				 &loaded->symbols);
	loaded->symbols_sought = true;
	return &loaded->symbols;
}

void assemblies_describe_line(struct assemblies *assemblies, const char *mvid, uint32_t token,
			      uint32_t il_offset, json_t *frame)
{
	struct symbol_file *symbols = assemblies_symbols(assemblies, mvid);
	cleanup(freep) char *file = NULL;
	uint32_t line = 0;

	if (symbols && symbol_file_find_line(symbols, token, il_offset, &file, &line)) {
		json_set_text(frame, "file", file);
		json_set_int(frame, "line", line);
	}
}

void assemblies_tell_news(struct assemblies *assemblies, symbols_listener *listener, void *context)
{
	vec_foreach(loaded, &assemblies->list) {
		const struct symbol_file *symbols = &loaded->symbols;

		if (!loaded->symbols_sought ||
		    (loaded->is_told && loaded->told_error == symbols->error))
			continue;

		cleanup(freep) char *problem = symbols->error ? symbol_file_problem(symbols) : NULL;
		listener(context, assembly_mvid(loaded->assembly), symbols->pdb || symbols->mdb,
			 problem);
		loaded->is_told = true;
		loaded->told_error = symbols->error;
	}
}

static void warn_of_symbols(void *context, const char *mvid, bool has_symbols, const char *problem)
{
	(void)mvid, (void)has_symbols;
	if (problem)
		report_warn(context, "symbol-file", "%s", problem);
}

void assemblies_warn(struct assemblies *assemblies, json_t *report)
{
	assemblies_tell_news(assemblies, warn_of_symbols, report);
}
