/*
 * A hidden function is found by a string that only it uses, and a hidden global by the code of a
 * function that is known. Whatever is ambiguous or differs from layout.h refuses the build.
 */
#include "runtime/mono/build.h"

#include <string.h>

#include "base/text.h"
#include "runtime/mono/layout.h"
#include "runtime/mono/recipes.h"

#define NEARBY 8 /* instructions */
#define WHOLE_FUNCTION 200

static const struct {
	const char *prefix;
	struct mono_thread_layout thread;
} versions[] = {
	{ "6.8.", { .state = 64, .info = 112, .managed_id = 192 } },
	{ "6.12.", { .state = 56, .info = 104, .managed_id = 184 } },
};

static const struct {
	const char *function;
	uint64_t offset;
} accessors[] = {
	{ "mono_jit_info_get_code_start", JIT_INFO_CODE },
	{ "mono_jit_info_get_code_size", JIT_INFO_CODE_SIZE },
	{ "mono_method_get_token", METHOD_TOKEN },
	{ "mono_method_get_class", METHOD_CLASS },
	{ "mono_method_get_name", METHOD_NAME },
	{ "mono_class_get_image", CLASS_IMAGE },
	{ "mono_class_get_nesting_type", CLASS_NESTED_IN },
	{ "mono_class_get_type", CLASS_TYPE },
	{ "mono_image_get_name", IMAGE_ASSEMBLY_NAME },
	{ "mono_image_get_guid", IMAGE_MVID },
};

enum anchor {
	ANCHOR_NATIVE_CRASH,
	ANCHOR_UNHANDLED_EXCEPTION,
	ANCHOR_CODE_ADDED,
	ANCHOR_STACK_OVERFLOW,
	ANCHOR_CODE_REMOVED,
	ANCHOR_THREAD_TABLE,
	ANCHOR_GC_STATS,
	ANCHOR_STOP_WORLD,
	ANCHOR_RESTART_WORLD,
	ANCHOR_COLLECT,
	ANCHOR_THROW,
	ANCHOR_COUNT,
};

static const char *const anchors[ANCHOR_COUNT] = {
	[ANCHOR_NATIVE_CRASH] = "\tNative Crash Reporting",
	[ANCHOR_UNHANDLED_EXCEPTION] = "[ERROR] FATAL UNHANDLED EXCEPTION",
	[ANCHOR_CODE_ADDED] = "ji->d.method != NULL",
	[ANCHOR_STACK_OVERFLOW] = "Stack overflow: IP: %p",
	[ANCHOR_CODE_REMOVED] = "chunk->data [pos] == ji",
	[ANCHOR_THREAD_TABLE] = "Thread Table",
	[ANCHOR_GC_STATS] = "Minor GC collections",
	[ANCHOR_STOP_WORLD] = "Why are we stopping a stopped world?",
	[ANCHOR_RESTART_WORLD] = "Why are we restarting a running world?",
	[ANCHOR_COLLECT] = "Excessive pinning",
	[ANCHOR_THROW] = "[%p:] EXCEPTION handling: ",
};

static struct code_walk walk_export(struct binary *binary, const char *name)
{
	return code_walk_from(binary, binary_export(binary, name));
}

/* The function uses formats, the version, and the packager's description of the build. */
static void find_version(struct binary *binary, struct mono_build *build)
{
	struct code_walk walk = walk_export(binary, "mono_get_runtime_build_info");
	char *version = build->common.version;
	const char *description = NULL;
	uint64_t address;

	while ((address = code_walk_target(&walk, INSN_ADDRESS_GLOBAL, NEARBY))) {
		const char *text = binary_string(binary, address);

		if (!text || strchr(text, '%'))
			continue;
		if (strchr(text, '.') && !text[strspn(text, "0123456789.")])
			snprintf(version, sizeof(build->common.version), "%s", text);
		else
			description = text;
	}
	if (*version && description)
		snprintf(build->full_version, sizeof(build->full_version), "(%s) (%s)", version,
			 description);
}

/* Returns the accessor that disagrees with the layout, or NULL. */
static const char *check_layout(struct binary *binary, const struct mono_build *build)
{
	static const char managed_id[] = "mono_thread_get_managed_id";
	struct code_walk walk;

	for (size_t i = 0; i < ARRAY_SIZE(accessors); i++) {
		walk = walk_export(binary, accessors[i].function);
		if (code_walk_target(&walk, INSN_ACCESS_FIELD, 2) != accessors[i].offset)
			return accessors[i].function;
	}

	/* It goes from the Thread to its InternalThread first. */
	walk = walk_export(binary, managed_id);
	code_walk_target(&walk, INSN_ACCESS_FIELD, NEARBY);
	return code_walk_target(&walk, INSN_ACCESS_FIELD, NEARBY) ==
			       (uint64_t)build->thread.managed_id
		       ? NULL
		       : managed_id;
}

/* g_logv() calls a function that formats the message and passes it on through a pointer. */
static uint64_t find_log_call(struct binary *binary)
{
	struct code_walk walk = walk_export(binary, "monoeg_g_logv");

	walk = code_walk_from(binary, code_walk_target(&walk, INSN_CALL, NEARBY));
	if (!code_walk_find(&walk, INSN_CALL_REGISTER, WHOLE_FUNCTION))
		return 0;

	uint64_t call = walk.insn.address;
	return code_walk_find(&walk, INSN_CALL_REGISTER, WHOLE_FUNCTION) ? 0 : call;
}

/* The exported function only jumps to the one that runs AppDomain.UnhandledException. */
static uint64_t find_last_chance(struct binary *binary)
{
	struct code_walk walk = walk_export(binary, "mono_unhandled_exception");
	uint64_t target = code_walk_target(&walk, INSN_JUMP, 2);

	return binary_function_entry(binary, target) == target ? target : 0;
}

/* mono_domain_get_by_id() compares the id with the 16-bit count, and then loads the list. */
static void find_domains(struct binary *binary, struct mono_build *build)
{
	struct code_walk walk = walk_export(binary, "mono_domain_get_by_id");

	while (code_walk_find(&walk, INSN_LOAD_GLOBAL, WHOLE_FUNCTION)) {
		if (walk.insn.width == sizeof(uint16_t)) {
			build->domain_count = walk.insn.target;
			build->domain_list = code_walk_target(&walk, INSN_LOAD_GLOBAL, NEARBY);
			return;
		}
	}
}

/* mono_get_cached_unwind_info() loads the table, and then runs these instructions. */
static uint64_t find_unwind_table(struct binary *binary)
{
	/* mov edi, edi; mov rax, [rax+rdi*8]; mov edx, [rax]; add rax, 4 */
	static const uint8_t lookup[] = { 0x89, 0xff, 0x48, 0x8b, 0x04, 0xf8,
					  0x8b, 0x10, 0x48, 0x83, 0xc0, 0x04 };
	uint64_t address = binary_find_code(binary, lookup, sizeof(lookup));
	struct code_walk walk = code_walk_from(binary, binary_function_entry(binary, address));
	uint64_t table = code_walk_target(&walk, INSN_LOAD_GLOBAL, 2);

	return walk.next == address ? table : 0;
}

/* The structure's address is taken just before the name of its first counter. */
static uint64_t find_gc_stats(struct binary *binary, uint64_t name_use)
{
	struct code_walk walk = code_walk_from(binary, binary_function_entry(binary, name_use));
	struct instruction last = {};

	while (code_walk_find(&walk, INSN_ADDRESS_GLOBAL, WHOLE_FUNCTION) &&
	       walk.insn.address < name_use)
		last = walk.insn;
	return name_use - last.address <= 2 * INSTRUCTION_MAX && !binary_string(binary, last.target)
		       ? last.target
		       : 0;
}

/* SGen's mono_gc_get_heap_size() jumps to a function that loads the total. */
static uint64_t find_heap_bytes(struct binary *binary)
{
	struct code_walk walk = walk_export(binary, "mono_gc_get_heap_size");

	walk = code_walk_from(binary, code_walk_target(&walk, INSN_JUMP, 2));
	return code_walk_target(&walk, INSN_LOAD_GLOBAL, 2);
}

static uint64_t find_shared_area(struct binary *binary)
{
	struct code_walk walk = walk_export(binary, "mono_perfcounters_init");

	return code_walk_target(&walk, INSN_STORE_GLOBAL, WHOLE_FUNCTION);
}

/* It loads a flag, and then the list. */
static uint64_t find_counter_list(struct binary *binary)
{
	struct code_walk walk = walk_export(binary, "mono_counters_foreach");

	while (code_walk_find(&walk, INSN_LOAD_GLOBAL, WHOLE_FUNCTION))
		if (walk.insn.width == sizeof(uint64_t))
			return walk.insn.target;
	return 0;
}

static void find_event_sites(struct binary *binary, const uint64_t *uses, struct mono_build *build)
{
	struct code_walk walk = walk_export(binary, "mono_assembly_invoke_load_hook");
	uint64_t *site = build->event_site;

	site[MONO_EVENT_STOP_WORLD] = binary_function_entry(binary, uses[ANCHOR_STOP_WORLD]);
	site[MONO_EVENT_RESTART_WORLD] = binary_function_entry(binary, uses[ANCHOR_RESTART_WORLD]);
	site[MONO_EVENT_COLLECT] = binary_function_entry(binary, uses[ANCHOR_COLLECT]);
	site[MONO_EVENT_THROW] = binary_function_entry(binary, uses[ANCHOR_THROW]);
	site[MONO_EVENT_ASSEMBLY] = code_walk_target(&walk, INSN_JUMP, 2 * NEARBY);
	site[MONO_EVENT_CODE_ADDED] = build->site[MONO_SITE_CODE_ADDED];
	site[MONO_EVENT_CODE_REMOVED] = build->site[MONO_SITE_CODE_REMOVED];
}

/* Returns what could not be found, or NULL. The counters and events are optional. */
static const char *find_internals(struct binary *binary, struct mono_build *build)
{
	uint64_t uses[ANCHOR_COUNT], *site = build->site;

	binary_find_string_uses(binary, anchors, ANCHOR_COUNT, uses);
	site[MONO_SITE_NATIVE_CRASH] = binary_function_entry(binary, uses[ANCHOR_NATIVE_CRASH]);
	site[MONO_SITE_UNHANDLED_EXCEPTION] =
		binary_function_entry(binary, uses[ANCHOR_UNHANDLED_EXCEPTION]);
	site[MONO_SITE_CODE_ADDED] = binary_function_entry(binary, uses[ANCHOR_CODE_ADDED]);
	site[MONO_SITE_STACK_OVERFLOW] = binary_function_entry(binary, uses[ANCHOR_STACK_OVERFLOW]);
	site[MONO_SITE_CODE_REMOVED] = binary_function_entry(binary, uses[ANCHOR_CODE_REMOVED]);
	site[MONO_SITE_DOMAIN_FREED] =
		binary_function_entry(binary, binary_export(binary, "mono_domain_free"));
	site[MONO_SITE_LAST_CHANCE] = find_last_chance(binary);
	site[MONO_SITE_LOG] = find_log_call(binary);
	for (int i = 0; i < MONO_SITE_COUNT; i++)
		if (!site[i])
			return "a function to probe";

	/* The table is stored as soon as it is made with that label. */
	struct code_walk walk = code_walk_from(binary, uses[ANCHOR_THREAD_TABLE]);
	build->thread_table = code_walk_target(&walk, INSN_STORE_GLOBAL, NEARBY);
	build->unwind_table = find_unwind_table(binary);
	build->gc_stats = find_gc_stats(binary, uses[ANCHOR_GC_STATS]);
	build->shared_area = find_shared_area(binary);
	build->counter_list = find_counter_list(binary);
	find_event_sites(binary, uses, build);
	build->heap_bytes = find_heap_bytes(binary);
	build->uses_interpreter = binary_export(binary, "mono_use_interpreter");
	find_domains(binary, build);
	if (!build->thread_table)
		return "the table of threads";
	if (!build->unwind_table)
		return "the table of unwind rules";
	return build->domain_list ? NULL : "the list of domains";
}

static char *mono_analyse(struct binary *binary, struct mono_build *build)
{
	const char *version = build->common.version, *problem;

	for (size_t i = 0; i < ARRAY_SIZE(versions); i++)
		if (text_starts_with(version, versions[i].prefix))
			build->thread = versions[i].thread;
	if (!build->thread.info)
		return xstrdup("only Mono 6.8 and 6.12 are supported");
	if (binary_export(binary, "GC_malloc"))
		return xstrdup("it uses the Boehm collector, and only SGen is supported");

	problem = check_layout(binary, build);
	if (problem)
		return xasprintf("its %s() shows an unknown layout", problem);
	problem = find_internals(binary, build);
	return problem ? xasprintf("%s was not found in it", problem) : NULL;
}

struct runtime_build *mono_inspect(struct binary *binary)
{
	if (!binary_export(binary, "mono_jit_init_version"))
		return NULL;

	struct mono_build *build = xzalloc(sizeof(*build));
	find_version(binary, build);
	build->common.refusal = mono_analyse(binary, build);
	if (!build->common.refusal)
		mono_write_recipes(build);
	return &build->common;
}

void mono_follow_events(struct binary *binary, struct runtime_build *common)
{
	static const struct probe_site sites[MONO_EVENT_COUNT] = {
		[MONO_EVENT_STOP_WORLD] = { .role = ROLE_PAUSE_BEGIN },
		[MONO_EVENT_RESTART_WORLD] = { .role = ROLE_PAUSE_END },
		[MONO_EVENT_COLLECT] = { .role = ROLE_GC_ASKED, .arg = 2 },
		[MONO_EVENT_THROW] = { .role = ROLE_EVENT, .purpose = POINT_THROW, .arg = 1 },
		[MONO_EVENT_ASSEMBLY] = { .role = ROLE_EVENT,
					  .purpose = POINT_CLASS_LOAD,
					  .arg = 1 },
		[MONO_EVENT_CODE_ADDED] = { .role = ROLE_EVENT_IF_VALUED,
					    .purpose = POINT_CODE_LOAD,
					    .arg = 1 },
		[MONO_EVENT_CODE_REMOVED] = { .role = ROLE_EVENT_IF_VALUED,
					      .purpose = POINT_CODE_UNLOAD,
					      .arg = 1 },
	};
	const struct mono_build *build = (struct mono_build *)common;

	for (int i = 0; i < MONO_EVENT_COUNT; i++) {
		struct probe_site site = sites[i];

		site.address = build->event_site[i];
		site.entry = build->event_recipe[i];
		runtime_build_add_silent_site(common, binary, site);
	}
}

void mono_follow_compilations(struct binary *binary, struct runtime_build *common)
{
	(void)binary;
	vec_foreach(site, &common->sites) {
		if (site->purpose != MONO_SITE_CODE_ADDED || site->wanted_by)
			continue;
		site->role = ROLE_COMPILED;
		site->flags_offset = JIT_INFO_FLAGS;
		site->uncounted_flags =
			1U << JIT_FROM_AOT | 1U << JIT_IS_TRAMPOLINE | 1U << JIT_IS_INTERPRETED;
	}
}

void mono_follow_code(struct binary *binary, struct runtime_build *common)
{
	(void)binary;
	vec_foreach(site, &common->sites)
		if (site->purpose == MONO_SITE_CODE_ADDED && !site->wanted_by)
			site->entry = ((struct mono_build *)common)->code_with_bytes;
}
