#include "target/mapping.h"

#include "base/cursor.h"
#include "base/file.h"

char *path_from_parts(const void *parts, size_t size)
{
	struct cursor cursor = cursor_make(parts, size);
	cleanup(freep) char *path = xzalloc(size + 1);
	size_t at = size;
	const char *part;

	while ((part = cursor_string(&cursor))) {
		size_t length = strlen(part);

		at -= length + 1;
		path[at] = '/';
		mempcpy(path + at + 1, part, length);
	}
	return at == 0 && size ? take_ptr(path) : NULL;
}

void mapping_list_add(mapping_list *list, const struct rec_mapping *record, size_t size)
{
	const struct mapping *last = list->count ? &list->items[list->count - 1] : NULL;
	struct mapping mapping = { .start = record->start,
				   .end = record->end,
				   .offset = record->offset,
				   .file = record->file,
				   .device = record->device,
				   .flags = record->flags };

	/* Another thread may have changed the mappings while BPF walked them. */
	if (last && mapping.start < last->end)
		return;
	if (!(record->flags & MAPPING_PATH_CUT))
		mapping.path = path_from_parts(record + 1, size - sizeof(*record));
	if (!mapping.path && last && last->path && file_id_equal(&last->file, &mapping.file))
		mapping.path = xstrdup(last->path);
	vec_push(list, mapping);
}

void mapping_list_deinit(mapping_list *list)
{
	vec_foreach(mapping, list)
		free(mapping->path);
	vec_deinit(list);
}
