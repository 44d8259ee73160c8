#include "report/text_runtime.h"

#include "report/query.h"

static const struct runtime_words runtimes[] = {
	{ "mono", "Mono", "mono", "managed code" },
	{ "hotspot", "HotSpot", "java", "Java" },
	{ "coreclr", ".NET", "dotnet", "managed code" },
	{ "native", "native program", "jit", "managed code" },
	{ NULL, NULL, "jit", "managed code" },
};

const struct runtime_words *report_runtime_words(const json_t *report)
{
	const json_t *runtime = json_object_get(json_object_get(report, "process"), "runtime");
	const struct runtime_words *words = runtimes;

	while (words->name && !member_equals(runtime, "name", words->name))
		words++;
	return words;
}
