#include "runtime/hotspot/build.h"

#include <string.h>

#include "base/text.h"
#include "memory/recipe_writer.h"

#define VERSION_START " JRE ("
#define VERSION_END "), built on "
#define COMMIT_SYMBOL "_ZN9CodeCache6commitEP8CodeBlob"

/* The tables tell where fields are, but not how frames and scopes are encoded. */
static const unsigned supported[] = { 8, 11, 17, 21, 25 };

static const char *const exports[EXPORT_COUNT] = {
	[EXPORT_FIELDS] = "gHotSpotVMStructs",
	[EXPORT_FIELD_STRIDE] = "gHotSpotVMStructEntryArrayStride",
	[EXPORT_FIELD_OWNER] = "gHotSpotVMStructEntryTypeNameOffset",
	[EXPORT_FIELD_NAME] = "gHotSpotVMStructEntryFieldNameOffset",
	[EXPORT_FIELD_TYPE] = "gHotSpotVMStructEntryTypeStringOffset",
	[EXPORT_FIELD_IS_STATIC] = "gHotSpotVMStructEntryIsStaticOffset",
	[EXPORT_FIELD_OFFSET] = "gHotSpotVMStructEntryOffsetOffset",
	[EXPORT_FIELD_ADDRESS] = "gHotSpotVMStructEntryAddressOffset",
	[EXPORT_TYPES] = "gHotSpotVMTypes",
	[EXPORT_TYPE_STRIDE] = "gHotSpotVMTypeEntryArrayStride",
	[EXPORT_TYPE_NAME] = "gHotSpotVMTypeEntryTypeNameOffset",
	[EXPORT_TYPE_SIZE] = "gHotSpotVMTypeEntrySizeOffset",
};

/* "… for linux-amd64 JRE (a vendor's words) (1.8.0_472-b08), built on …" */
static void find_version(struct binary *binary, struct hotspot_build *build)
{
	const char *text = binary_find_string(binary, VERSION_START);
	const char *end = text ? strstr(text, VERSION_END) : NULL;
	const char *start = end ? memrchr(text, '(', end - text) : NULL;
	char *version = build->common.version;

	if (!start)
		return;
	snprintf(version, sizeof(build->common.version), "%.*s",
		 (int)strspn(start + 1, "0123456789._"), start + 1);
	build->major = strtoul(version + (text_starts_with(version, "1.") ? 2 : 0), NULL, 10);
}

static char *hotspot_analyse(struct binary *binary, struct hotspot_build *build)
{
	for (size_t i = 0; i < EXPORT_COUNT; i++) {
		build->exports[i] = binary_export(binary, exports[i]);
		if (!build->exports[i])
			return xasprintf("it does not export %s", exports[i]);
	}
	for (size_t i = 0; i < ARRAY_SIZE(supported); i++)
		if (build->major == supported[i])
			return NULL;
	return xstrdup("only JDK 8, 11, 17, 21 and 25 are supported");
}

struct runtime_build *hotspot_inspect(struct binary *binary)
{
	if (!binary_export(binary, exports[EXPORT_FIELDS]))
		return NULL;

	struct hotspot_build *build = xzalloc(sizeof(*build));
	find_version(binary, build);
	build->common.refusal = hotspot_analyse(binary, build);
	return &build->common;
}

static void add_site(struct runtime_build *build, uint64_t address, enum hotspot_site purpose,
		     enum site_verdict verdict, uint16_t entry, uint8_t arg)
{
	vec_push(&build->sites, (struct probe_site){ .address = address,
						     .purpose = purpose,
						     .entry = entry,
						     .arg = arg,
						     .verdict = verdict });
}

/* Each function is found by a string that only it uses, so a stripped file will do. */
void hotspot_find_sites(struct binary *binary, struct runtime_build *common)
{
	enum {
		FATAL,
		EXIT,
		CRASH,
		ANCHOR_COUNT
	};
	enum {
		L_STRING,
		L_ERROR,
		L_SUMMARY,
		L_SUMMARY_AFTER
	};
	static const char *const anchors[ANCHOR_COUNT] = {
		[FATAL] = "[Too many errors, abort]",
		[EXIT] = "Terminating due to java.lang.OutOfMemoryError: ",
		[CRASH] = "Aborting due to java.lang.OutOfMemoryError: ",
	};
	/* clang-format off */
	const struct recipe_step source[] = {
	R_LABEL(L_ERROR),
		R_COPY(VM_ERROR_ID, 4), R_VISIT(VM_ERROR_MESSAGE, L_STRING),
		R_VISIT(VM_ERROR_DETAIL, L_STRING), R_END,
	R_LABEL(L_STRING),
		R_STRING, R_END,
	R_LABEL(L_SUMMARY),
		R_LOAD(SUMMARY_START, 8), R_STORE(RECIPE_SPARE), R_LOAD(SUMMARY_COMMITTED_END, 8),
		R_SUBTRACT(RECIPE_SPARE, 0), R_STORE(RECIPE_SPARE),
		R_SET(RECIPE_SPARE + 1, 0), R_BITS(0, UINT32_MAX), R_IF(SUMMARY_IS_AFTER, L_SUMMARY_AFTER),
		R_LOAD(SUMMARY_USED, 8), R_EVENT_VALUE(GC_USED_BEFORE),
		R_SET(RECIPE_SPARE, 0), R_EVENT_VALUE(GC_COMMITTED_BEFORE), R_END,
	R_LABEL(L_SUMMARY_AFTER),
		R_LOAD(SUMMARY_USED, 8), R_EVENT_VALUE(GC_USED_AFTER),
		R_SET(RECIPE_SPARE, 0), R_EVENT_VALUE(GC_COMMITTED_AFTER), R_END,
	};
	/* clang-format on */
	struct recipe_labels labels = recipe_book_write(&common->book, source, ARRAY_SIZE(source));
	bool has_object = ((struct hotspot_build *)common)->major == 8;
	uint64_t uses[ANCHOR_COUNT];

	((struct hotspot_build *)common)->heap_summary_recipe = labels.step[L_SUMMARY];
	binary_find_string_uses(binary, anchors, ANCHOR_COUNT, uses);

	uint64_t fatal = binary_function_entry(binary, uses[FATAL]);
	uint64_t out_of_memory = binary_function_entry(binary, uses[EXIT]);
	if (!fatal)
		return;
	add_site(common, fatal, HOTSPOT_SITE_FATAL_ERROR, SITE_FATAL_OF_EITHER,
		 labels.step[has_object ? L_ERROR : L_STRING], !has_object);
	if (!out_of_memory || out_of_memory != binary_function_entry(binary, uses[CRASH]))
		return;
	add_site(common, out_of_memory, HOTSPOT_SITE_OUT_OF_MEMORY, SITE_ROUTINE,
		 labels.step[L_STRING], 0);
	for (int i = EXIT; i <= CRASH; i++)
		add_site(common, uses[i], HOTSPOT_SITE_OUT_OF_MEMORY_END, SITE_FATAL, RECIPE_NONE,
			 0);
}

/* Only JVM_FillInStackTrace is in a stripped file. nmethod::flush became purge in JDK 21. */
void hotspot_follow_events(struct binary *binary, struct runtime_build *common)
{
	const uint16_t code = RECIPE_OF_PROCESS + HOTSPOT_PROBE_CODE_EVENT;
	const uint16_t unload = RECIPE_OF_PROCESS + HOTSPOT_PROBE_UNLOAD_EVENT;
	/* clang-format off */
	const struct {
		const char *prefix;
		struct probe_site site;
	} functions[] = {
		{ "_ZN20SafepointSynchronize5beginEv", { .role = ROLE_PAUSE_BEGIN, .entry = RECIPE_NONE } },
		{ "_ZN20SafepointSynchronize3endEv", { .role = ROLE_PAUSE_END, .entry = RECIPE_NONE } },
		{ "_ZNK8GCTracer22report_gc_heap_summaryEN6GCWhen4TypeERK13GCHeapSummary",
		  { .role = ROLE_GC_FIGURES, .arg = 2,
		    .entry = ((struct hotspot_build *)common)->heap_summary_recipe } },
		{ COMMIT_SYMBOL, { .role = ROLE_EVENT_IF_VALUED, .purpose = POINT_CODE_LOAD, .entry = code } },
		{ "_ZN7nmethod5flushEv", { .role = ROLE_EVENT_IF_VALUED, .purpose = POINT_CODE_UNLOAD, .entry = unload } },
		{ "_ZN7nmethod5purgeE", { .role = ROLE_EVENT_IF_VALUED, .purpose = POINT_CODE_UNLOAD, .entry = unload } },
		{ "_ZN19ClassLoadingService19notify_class_loadedEP13InstanceKlassb",
		  { .role = ROLE_EVENT, .purpose = POINT_CLASS_LOAD,
		    .entry = RECIPE_OF_PROCESS + HOTSPOT_PROBE_CLASS_EVENT } },
		{ "JVM_FillInStackTrace",
		  { .role = ROLE_EVENT, .purpose = POINT_THROW, .arg = 1,
		    .entry = RECIPE_OF_PROCESS + HOTSPOT_PROBE_THROW_EVENT } },
	};
	/* clang-format on */

	for (size_t i = 0; i < ARRAY_SIZE(functions); i++) {
		struct probe_site site = functions[i].site;

		site.address = binary_export(binary, functions[i].prefix)
				       ?: binary_symbol_by_prefix(binary, functions[i].prefix);
		runtime_build_add_silent_site(common, binary, site);
	}
}

/* Its parameters differ from one JDK to the next. Wrappers of native methods do not pass it. */
void hotspot_follow_compilations(struct binary *binary, struct runtime_build *common)
{
	runtime_build_add_silent_site(
		common, binary,
		(struct probe_site){
			.address = binary_symbol_by_prefix(binary, "_ZN7nmethod11new_nmethodE"),
			.role = ROLE_COMPILED });
}

void hotspot_follow_code(struct binary *binary, struct runtime_build *common)
{
	struct hotspot_build *build = (struct hotspot_build *)common;
	uint64_t commit = binary_symbol(binary, COMMIT_SYMBOL);

	build->stub_list = binary_symbol(binary, "_ZN12StubCodeDesc5_listE");
	if (!commit || binary_function_entry(binary, commit) != commit)
		return;
	build->code_added = commit;
	add_site(common, binary_quick_site(binary, commit), HOTSPOT_SITE_CODE_ADDED, SITE_ROUTINE,
		 RECIPE_OF_PROCESS + HOTSPOT_PROBE_BLOB, 0);
}
