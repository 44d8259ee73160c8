#include "runtime/mono/stale.h"

#include <strings.h>

#include "ecma/assembly.h"
#include "runtime/mono/build.h"
#include "runtime/mono/layout.h"

#define ASSEMBLIES_MAX 16384

/* The same in every build that is read. */
enum {
	DOMAIN_ASSEMBLIES = 200,
	LIST_ITEM = 0,
	LIST_NEXT = 8,
	ASSEMBLY_IMAGE = 96,
	IMAGE_BYTES = 16,
};

static bool module_has_mvid(const struct module *module, const char *mvid)
{
	struct assembly *assembly;

	if (assembly_open(module->view.data, module->view.size, &assembly))
		return false;

	bool same = strcasecmp(assembly_mvid(assembly), mvid) == 0;
	assembly_free(assembly);
	return same;
}

static void image_check(struct target *target, struct memory *memory, uint64_t image)
{
	struct peek peek = { memory, false };
	uint64_t bytes = peek_u64(&peek, image + IMAGE_BYTES);
	struct module *module = target_module(target, bytes);

	if (!module || module->first->start != bytes || !module->view.data || module->image)
		return;

	cleanup(freep) char *mvid = peek_string(&peek, image + IMAGE_MVID);
	if (mvid)
		module_judge(module, module_has_mvid(module, mvid));
}

void mono_refuse_stale_assemblies(const struct runtime *runtime, struct target *target,
				  struct memory *memory)
{
	const struct mono_build *build = (const struct mono_build *)runtime->build;
	struct peek domains = { memory, false };
	uint64_t count = peek_uint(&domains, runtime->base + build->domain_count, 2);
	uint64_t list = peek_u64(&domains, runtime->base + build->domain_list);
	size_t left = ASSEMBLIES_MAX;

	for (uint64_t i = 0; i < count && i < DOMAINS_MAX; i++) {
		uint64_t domain = peek_u64(&domains, list + 8 * i);
		struct peek peek = { memory, !domain };

		for (uint64_t link = peek_u64(&peek, domain + DOMAIN_ASSEMBLIES); link && left;
		     link = peek_u64(&peek, link + LIST_NEXT), left--) {
			uint64_t assembly = peek_u64(&peek, link + LIST_ITEM);

			image_check(target, memory, peek_u64(&peek, assembly + ASSEMBLY_IMAGE));
		}
	}
}
