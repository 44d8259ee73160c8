#include "runtime/runtime.h"

#include "runtime/mono/mono.h"

const struct runtime_ops *const runtimes[] = { &mono_ops, NULL };

struct runtime_build *runtime_build_new(struct binary *binary)
{
	for (const struct runtime_ops *const *ops = runtimes; *ops; ops++) {
		struct runtime_build *build = (*ops)->inspect(binary);

		if (build) {
			build->ops = *ops;
			build->book.text_shift = binary_text_shift(binary);
			return build;
		}
	}
	return NULL;
}

void runtime_build_free(struct runtime_build *build)
{
	if (!build)
		return;
	vec_deinit(&build->sites);
	free(build->refusal);
	free(build);
}

void runtime_free(struct runtime *runtime)
{
	if (runtime)
		runtime->ops->destroy(runtime);
}
