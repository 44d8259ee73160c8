#include "target/target.h"

#include <errno.h>
#include <string.h>
#include <sys/auxv.h>

/* Every 64-bit process on this kernel has the vDSO that we have. A core brings its own. */
static int vdso_open(void)
{
	const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);

	if (!header)
		return -ENOENT;
	return file_from_bytes(header, header->e_shoff + header->e_shnum * header->e_shentsize);
}

static void module_load(struct module *module, const struct target_files *files)
{
	bool is_vdso = module->first->flags & MAPPING_VDSO;
	cleanup(closep) int fd = module->first->flags & MAPPING_FILE
					 ? files->open(files->context, module->first)
					 : vdso_open();
	struct image_origin origin = { module->first->path, files->root_fd, files->search };
	uint64_t address;

	module->path = is_vdso ? "[vdso]" : module->first->path;
	module->base = module->first->start - module->first->offset;
	module->error = fd < 0 ? fd : file_view_init(fd, &module->view);
	if (module->error || !module->code || image_open(fd, &origin, &module->image))
		return;

	if (image_code_address(module->image, module->code->offset, &address)) {
		module->bias = module->code->start - address;
		module->base = module->bias + image_first_address(module->image);
	} else {
		image_free(take_ptr(module->image));
	}
}

void module_judge(struct module *module, bool is_right)
{
	module->first->flags |= MAPPING_JUDGED;
	if (is_right)
		return;
	file_view_deinit(&module->view);
	module->error = -ESTALE;
	module->is_refused = true;
}

static void target_group_modules(struct target *target)
{
	struct module *module = NULL;
	uint64_t last_offset = 0;

	vec_foreach(mapping, target->mappings) {
		mapping->module = NULL;
		if (!(mapping->flags & (MAPPING_FILE | MAPPING_VDSO)))
			continue;
		/* The offsets of one load never fall; the same file may be loaded twice. */
		if (!module || !file_id_equal(&module->first->file, &mapping->file) ||
		    module->first->device != mapping->device || mapping->offset < last_offset) {
			module = xzalloc(sizeof(*module));
			module->first = mapping;
			vec_push(&target->modules, module);
		}
		if (!module->code && (mapping->flags & MAPPING_EXECUTABLE))
			module->code = mapping;
		mapping->module = module;
		last_offset = mapping->offset;
	}
}

static size_t target_read(struct memory *memory, uint64_t address, void *buffer, size_t size)
{
	const struct mapping *mapping = target_mapping((struct target *)memory, address);

	if (!mapping || !mapping->module || !(mapping->flags & (MAPPING_PRISTINE | MAPPING_VDSO)))
		return 0;

	const struct file_view *view = &mapping->module->view;
	uint64_t offset = address - mapping->start + mapping->offset;
	if (offset >= view->size)
		return 0;
	if (size > view->size - offset)
		size = view->size - offset;
	if (size > mapping->end - address)
		size = mapping->end - address;
	memcpy(buffer, view->data + offset, size);
	return size;
}

struct target *target_new(mapping_list *mappings, const struct target_files *files)
{
	struct target *target = xzalloc(sizeof(*target));

	target->memory.read = target_read;
	target->files = *files;
	target->mappings = mappings;
	target_group_modules(target);
	vec_foreach(module, &target->modules)
		module_load(*module, files);
	return target;
}

void target_free(struct target *target)
{
	if (!target)
		return;
	vec_foreach(module, &target->modules) {
		image_free((*module)->image);
		file_view_deinit(&(*module)->view);
		free(*module);
	}
	vec_deinit(&target->modules);
	free(target);
}

const struct mapping *target_mapping(const struct target *target, uint64_t address)
{
	const struct mapping *mapping = vec_floor(target->mappings, start, address);

	return mapping && address < mapping->end ? mapping : NULL;
}

struct module *target_module(const struct target *target, uint64_t address)
{
	const struct mapping *mapping = target_mapping(target, address);

	return mapping ? mapping->module : NULL;
}

bool target_is_code(const struct target *target, uint64_t address)
{
	const struct mapping *mapping = target_mapping(target, address);

	return mapping && (mapping->flags & MAPPING_EXECUTABLE);
}
