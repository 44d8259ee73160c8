#include "runtime/coreclr/view.h"

#include <errno.h>

#include "base/warning.h"
#include "runtime/coreclr/tables.h"

void clr_view_init(struct clr clr, struct target *target, struct clr_view *view)
{
	*view = (struct clr_view){ .clr = clr,
				   .cached = cached_memory_make(clr.memory),
				   .target = target,
				   .assemblies = assemblies_of_target(target) };
	view->clr.memory = &view->cached.memory;
	clr_threads_init(&view->clr, &view->threads);
}

void clr_view_deinit(struct clr_view *view)
{
	vec_foreach(image, &view->images)
		ready_to_run_free(image->code);
	vec_deinit(&view->images);
	vec_deinit(&view->stale);
	clr_threads_deinit(&view->threads);
	assemblies_free(view->assemblies);
	cached_memory_deinit(&view->cached);
}

/* Only with a core can the file be another, since a core holds nothing of it. */
static bool view_accepts(struct clr_view *view, uint64_t record, const struct module *module,
			 const struct assembly *assembly)
{
	uint8_t byte;

	/* This tells a core that the file is needed. */
	memory_read(view->clr.memory, clr_module_metadata(&view->clr, record), &byte, sizeof(byte));
	if (clr_module_may_have(&view->clr, record, assembly_metadata(assembly)))
		return true;
	vec_foreach(known, &view->stale)
		if (*known == module)
			return false;
	vec_push(&view->stale, module);
	return false;
}

int clr_view_find_assembly(struct clr_view *view, uint64_t record, const struct assembly **ret)
{
	const struct module *module =
		target_module(view->target, clr_module_metadata(&view->clr, record));
	const struct assembly *assembly =
		module ? assemblies_of_module(view->assemblies, module) : NULL;

	if (!assembly)
		return -ENOENT;
	if (!view_accepts(view, record, module, assembly))
		return -ESTALE;
	*ret = assembly;
	return 0;
}

static const struct loaded_image *view_find_image(struct clr_view *view,
						  const struct mapping *mapping, uint64_t address)
{
	struct loaded_image image = { .module = mapping->module };

	vec_foreach(known, &view->images)
		if (known->module == image.module)
			return known;

	image.assembly = assemblies_of_module(view->assemblies, image.module);
	uint32_t relative =
		image.assembly ? assembly_address_of_offset(
					 image.assembly, address - mapping->start + mapping->offset)
			       : 0;
	if (relative && view_accepts(view, clr_find_image_module(&view->clr, address), image.module,
				     image.assembly))
		image.code = ready_to_run_new(image.assembly, address - relative);
	vec_push(&view->images, image);
	return &view->images.items[view->images.count - 1];
}

enum code_lookup clr_view_find_code(struct clr_view *view, uint64_t address, struct found_code *ret)
{
	const struct mapping *mapping = target_mapping(view->target, address);

	*ret = (struct found_code){ 0 };
	if (!mapping || !(mapping->flags & MAPPING_EXECUTABLE))
		return LOOKUP_NONE;
	if (!mapping->module)
		return clr_find_code(&view->clr, address, &ret->code);
	if (mapping->module->image || mapping->module->error)
		return LOOKUP_NONE;

	const struct loaded_image *image = view_find_image(view, mapping, address);
	if (!image->code)
		return LOOKUP_UNREADABLE;
	ret->assembly = image->assembly;
	return ready_to_run_find(image->code, address, &ret->code, &ret->token) ? LOOKUP_FOUND
										: LOOKUP_NONE;
}

void clr_view_warn(struct clr_view *view, json_t *report)
{
	vec_foreach(module, &view->stale)
		report_warn(report, "module-mismatch",
			    "%s is not used: it does not match the runtime's record of it",
			    (*module)->path ?: "a file");
	if (view->lacks_files)
		report_warn(
			report, "assembly-unavailable",
			"some methods have no parameters and no lines, since their assembly was "
			"loaded from memory or from a single-file program, or is gone");
	if (view->lacks_names) {
		report_warn(report, "code-unknown",
			    "some methods have no name, since their metadata could not be read or "
			    "was made by Reflection.Emit");
		json_object_set_new(report, "complete", json_false());
	}
	if (view->threads.incomplete)
		report_warn(
			report, "runtime-threads",
			"the runtime's list of threads could not be read whole, so some threads "
			"have only the kernel's short name");
	assemblies_warn(view->assemblies, report);
}
