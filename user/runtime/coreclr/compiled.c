#include "runtime/coreclr/compiled.h"

#include "memory/cached.h"
#include "method_match.h"
#include "runtime/coreclr/tables.h"
#include "runtime/coreclr/unwind_info.h"

struct version {
	uint64_t method, start, header;
};

typedef VEC(struct version) version_list;

static void versions_add(void *context, const struct clr_code *code)
{
	if (!clr_code_is_osr(code))
		vec_push((version_list *)context,
			 (struct version){ code->method, code->start, code->header });
}

static int version_compare(const void *left, const void *right)
{
	const struct version *a = left, *b = right;

	return a->method != b->method ? (a->method > b->method) - (a->method < b->method)
				      : (a->start < b->start) - (a->start > b->start);
}

static void version_tell(const struct clr *clr, const struct version *version,
			 struct method_visitor *visitor)
{
	struct clr_method method;

	if (!clr_read_method(clr, version->method, &method) || method.dynamic_name)
		return;

	cleanup(freep) char *type = clr_type_name(clr, method.type, '.');
	cleanup(freep) char *short_name = clr_method_short_name(clr, &method);
	if (!type || !short_name)
		return;

	cleanup(freep) char *name = xasprintf("%s.%s", type, short_name);
	class_name_to_slashes(type);
	visitor->visit(visitor, &(struct compiled_method){ type, short_name, name, version->start,
							   version->start - sizeof(version->header),
							   version->header });
}

/* The code of an earlier tier is never freed. Calls go to the latest, which lies highest. */
void clr_list_methods(struct runtime *runtime, struct memory *memory,
		      struct method_visitor *visitor)
{
	cleanup(cached_memory_deinit) struct cached_memory cached = cached_memory_make(memory);
	const struct clr clr = clr_make(runtime, &cached.memory);
	version_list versions = { 0 };

	clr_visit_code(&clr, versions_add, &versions);
	if (versions.count)
		qsort(versions.items, versions.count, sizeof(*versions.items), version_compare);
	vec_foreach(version, &versions)
		if (version == versions.items || version[-1].method != version->method)
			version_tell(&clr, version, visitor);
	vec_deinit(&versions);
}
