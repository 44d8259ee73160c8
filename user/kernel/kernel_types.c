#include "kernel/kernel_types.h"

#include <errno.h>
#include <string.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/hash.h"

#define FLAVOUR_MARK                                                                 \
	"___" /* what follows it in a name tells one kernel's variant from another's \
	       */

struct name {
	UT_hash_handle hh;
};

struct extract {
	const struct btf *kernel;
	struct btf *part;
	uint32_t *new_ids; /* by the kernel's; 0 until a type is copied */
	int error;
};

/* NULL for a type that no relocation can start from. */
static const char *type_root_name(const struct btf *types, uint32_t id)
{
	const struct btf_type *type = btf__type_by_id(types, id);

	if (!type->name_off ||
	    !(btf_is_composite(type) || btf_is_any_enum(type) || btf_is_typedef(type)))
		return NULL;
	return btf__name_by_offset(types, type->name_off);
}

/* The places where a type names another. Each addition to the list moves them. */
static uint32_t *type_reference(struct btf *types, uint32_t id, unsigned index)
{
	struct btf_type *type = (struct btf_type *)btf__type_by_id(types, id);

	if (btf_is_composite(type))
		return index < btf_vlen(type) ? &btf_members(type)[index].type : NULL;
	if (btf_is_array(type))
		return index == 0   ? &btf_array(type)->type
		       : index == 1 ? &btf_array(type)->index_type
				    : NULL;
	return !index && (btf_is_ptr(type) || btf_is_typedef(type) || btf_is_mod(type))
		       ? &type->type
		       : NULL;
}

/* Copies a type with all that it holds, and returns its new id. */
static uint32_t extract_add(struct extract *extract, uint32_t id)
{
	if (!id || extract->new_ids[id])
		return extract->new_ids[id];

	const struct btf_type *type = btf__type_by_id(extract->kernel, id);
	int new_id = btf__add_type(extract->part, extract->kernel, type);
	if (new_id < 0) {
		extract->error = new_id;
		return 0;
	}
	extract->new_ids[id] = new_id;
	for (unsigned i = 0; type_reference(extract->part, new_id, i); i++) {
		uint32_t held =
			btf_is_ptr(type)
				? 0
				: extract_add(extract, *type_reference(extract->part, new_id, i));

		*type_reference(extract->part, new_id, i) = held;
	}
	return new_id;
}

static void extract_add_named(struct extract *extract, const struct btf *own)
{
	cleanup(freep) struct name *entries = xzalloc(btf__type_cnt(own) * sizeof(*entries));
	struct name *wanted = NULL, *found;

	for (uint32_t id = 1; id < btf__type_cnt(own); id++) {
		const char *name = type_root_name(own, id);

		if (name) {
			const char *end = strstr(name, FLAVOUR_MARK) ?: strchr(name, '\0');

			HASH_ADD_KEYPTR(hh, wanted, name, end - name, &entries[id]);
		}
	}
	for (uint32_t id = 1, count = btf__type_cnt(extract->kernel); id < count; id++) {
		const char *name = type_root_name(extract->kernel, id);

		if (!name)
			continue;
		HASH_FIND_STR(wanted, name, found);
		if (found)
			extract_add(extract, id);
	}
	HASH_CLEAR(hh, wanted);
}

DEFINE_CLEANUP(struct btf *, btf__free)

int kernel_types_write(const struct btf *kernel, const struct btf *own, int fd)
{
	cleanup(btf__freep) struct btf *part = must_alloc(btf__new_empty());
	cleanup(freep) uint32_t *new_ids = xzalloc(btf__type_cnt(kernel) * sizeof(*new_ids));
	struct extract extract = { kernel, part, new_ids, 0 };
	uint32_t size;

	extract_add_named(&extract, own);

	const void *bytes = must_alloc((void *)btf__raw_data(part, &size));
	return extract.error ?: file_write(fd, bytes, size);
}
