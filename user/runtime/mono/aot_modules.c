#include "runtime/mono/aot_modules.h"

#include <errno.h>

#include "base/warning.h"
#include "runtime/code_map.h"
#include "runtime/mono/aot.h"

struct opened {
	const struct module *module;
	struct aot_image *image;
	int error;
};

struct found_code {
	struct code_range range;
	struct mono_code *code;
};

struct aot_modules {
	const struct target *target;
	struct assemblies *assemblies;
	VEC(struct opened) opened;
	struct code_map found;
};

static void found_code_free(void *entry)
{
	mono_code_free(((struct found_code *)entry)->code);
	free(entry);
}

struct aot_modules *aot_modules_new(const struct target *target, struct assemblies *assemblies)
{
	struct aot_modules *modules = xzalloc(sizeof(*modules));

	modules->target = target;
	modules->assemblies = assemblies;
	modules->found.free_entry = found_code_free;
	return modules;
}

void aot_modules_free(struct aot_modules *modules)
{
	if (!modules)
		return;
	code_map_deinit(&modules->found);
	vec_foreach(opened, &modules->opened)
		aot_image_free(opened->image);
	vec_deinit(&modules->opened);
	free(modules);
}

static struct assembly *resolve_assembly(void *assemblies, const char *name, const char *mvid)
{
	(void)name;
	return assemblies_find(assemblies, mvid);
}

/* Opens the module at the address once. The error is -ENOENT if it is no AOT image. */
static struct opened modules_open(struct aot_modules *modules, uint64_t address)
{
	const struct module *module = target_module(modules->target, address);
	struct opened opened = { module, NULL, -ENOENT };

	if (!module || !module->image)
		return opened;
	vec_foreach(known, &modules->opened)
		if (known->module == module)
			return *known;
	opened.error =
		aot_image_open(image_elf(module->image), module->view.data, module->view.size,
			       resolve_assembly, modules->assemblies, &opened.image);
	vec_push(&modules->opened, opened);
	return opened;
}

bool aot_modules_contain(struct aot_modules *modules, uint64_t address)
{
	return modules_open(modules, address).error != -ENOENT;
}

const struct mono_code *aot_modules_find(struct aot_modules *modules, uint64_t address)
{
	struct found_code *found = (struct found_code *)code_map_find(&modules->found, address);
	struct mono_code *code;

	if (found)
		return found->code;

	struct opened opened = modules_open(modules, address);
	if (!opened.image || aot_image_find(opened.image, address - opened.module->bias, &code))
		return NULL;
	code->start += opened.module->bias;

	struct found_code entry = { { code->start, code->start + (code->size ?: 1), 0, 0 }, code };
	code_map_add(&modules->found, xmemdup(&entry, sizeof(entry)));
	found = (struct found_code *)code_map_find(&modules->found, address);
	return found ? found->code : NULL;
}

void aot_modules_warn(const struct aot_modules *modules, json_t *report)
{
	vec_foreach(opened, &modules->opened) {
		const struct module *module = opened->module;
		const char *path = module->path ?: "an AOT image";
		uint32_t version = 0;

		if (opened->error == -EPROTONOSUPPORT) {
			aot_file_version(image_elf(module->image), module->view.data,
					 module->view.size, &version);
			report_warn(report, "aot-image", "%s has the unknown AOT file version %u",
				    path, version);
		} else if (opened->error && opened->error != -ENOENT) {
			report_warn(report, "aot-image", "the methods in %s are unknown: it %s",
				    path,
				    opened->error == -EOPNOTSUPP
					    ? "was compiled with LLVM or keeps its tables elsewhere"
					    : "is damaged");
		}
	}
}
