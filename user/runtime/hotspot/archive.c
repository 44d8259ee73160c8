#include "runtime/hotspot/archive.h"

#include <string.h>
#include <sys/param.h>

#define STATIC_ARCHIVE_MAGIC 0xf00baba2
#define DYNAMIC_ARCHIVE_MAGIC 0xf00baba8

bool archive_has_magic(const void *head, size_t size)
{
	uint32_t magic;

	if (size < sizeof(magic))
		return false;
	memcpy(&magic, head, sizeof(magic));
	return magic == STATIC_ARCHIVE_MAGIC || magic == DYNAMIC_ARCHIVE_MAGIC;
}

static size_t archive_read(struct memory *memory, uint64_t address, void *buffer, size_t size)
{
	const struct mapping *mapping =
		target_mapping(((struct archive_memory *)memory)->target, address);

	if (!mapping || !mapping->module)
		return 0;

	const struct file_view *view = &mapping->module->view;
	uint64_t offset = address - mapping->start + mapping->offset;
	if (offset >= view->size || !archive_has_magic(view->data, view->size))
		return 0;
	size = MIN(size, MIN(view->size - offset, mapping->end - address));
	memcpy(buffer, view->data + offset, size);
	return size;
}

struct archive_memory archive_memory_make(const struct target *target)
{
	return (struct archive_memory){ { .read = archive_read }, target };
}
