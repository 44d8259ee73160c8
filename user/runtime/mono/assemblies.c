#include "runtime/mono/assemblies.h"

#include <string.h>

#include "base/json.h"
#include "base/warning.h"
#include "runtime/mono/symbol_file.h"

struct loaded {
	const struct module *module;
	struct assembly *assembly;
	bool symbols_sought;
	struct symbol_file symbols;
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
		if (loaded->module == module)
			return loaded->assembly;
	return NULL;
}

void assemblies_describe_line(struct assemblies *assemblies, const char *mvid, uint32_t token,
			      uint32_t il_offset, json_t *frame)
{
	const struct target_files *files = &assemblies->target->files;
	struct loaded *loaded = files->search ? loaded_find(assemblies, mvid) : NULL;
	cleanup(freep) char *file = NULL;
	uint32_t line = 0;

	if (!loaded)
		return;
	if (!loaded->symbols_sought)
		symbol_file_init(loaded->assembly, files->root_fd, loaded->module->path,
				 file_view_init, &loaded->symbols);
	loaded->symbols_sought = true;
	if (symbol_file_find_line(&loaded->symbols, token, il_offset, &file, &line)) {
		json_set_text(frame, "file", file);
		json_set_int(frame, "line", line);
	}
}

void assemblies_warn(const struct assemblies *assemblies, json_t *report)
{
	vec_foreach(loaded, &assemblies->list) {
		cleanup(freep) char *problem = symbol_file_problem(&loaded->symbols);

		if (loaded->symbols.error)
			report_warn(report, "symbol-file", "%s", problem);
	}
}
