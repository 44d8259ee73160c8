/*
 * The library has no symbols. A function is found by a text of its stress log, or by its name in
 * the tables through which managed code calls it; a global by the code of such a function.
 */
#include "runtime/coreclr/build.h"

#include "runtime/coreclr/recipes.h"

#define NEARBY 24 /* instructions */
#define WHOLE_FUNCTION 200
#define VERSION_MARK "@(#)Version "
#define FIRST_MAJOR 5 /* before it, the file's version was not the product's */
#define CALL_SIZE 5
#define HIJACK_PUSHES "\x50\x55\x53\x41\x57\x41\x56\x41\x55\x41\x54"
#define TLS_ADDRESS_SIZE 8 /* the lea before a call of __tls_get_addr() has a prefix */

enum anchor {
	ANCHOR_SUSPEND_10 = CLR_SITE_COUNT,
	ANCHOR_SET_THROWN,
	ANCHOR_COUNT,
};

static const char *const anchors[ANCHOR_COUNT] = {
	[CLR_SITE_UNHANDLED] = "In InternalUnhandledExceptionFilter_Worker",
	[CLR_SITE_FATAL_ERROR] = "Fatal error while logging another fatal error",
	[CLR_SITE_STACK_OVERFLOW] = "In EEPolicy::HandleFatalStackOverflow",
	[CLR_SITE_CODE_ADDED] = "[%s]$",
	[CLR_SITE_SUSPEND] = "Thread::SuspendRuntime(reason=",
	[ANCHOR_SUSPEND_10] = "Thread::SuspendAllThreads() - Success",
	[ANCHOR_SET_THROWN] = "in Thread::SetLastThrownObject",
};

/* As in "8.0.1525.16413", where the third part is the patch number and the year. */
static void find_version(struct binary *binary, struct clr_build *build)
{
	const char *text = binary_find_string(binary, VERSION_MARK);
	char *at = text ? strstr(text, VERSION_MARK) + strlen(VERSION_MARK) : NULL;
	unsigned parts[3];

	for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
		parts[i] = at ? strtoul(at, &at, 10) : 0;
		if (!at || *at++ != '.')
			return;
	}
	if (parts[0] < FIRST_MAJOR)
		return;
	build->major = parts[0];
	snprintf(build->common.version, sizeof(build->common.version), "%u.%u.%u", parts[0],
		 parts[1], parts[2] / 100);
}

/* An FCall's function comes before its name, and a QCall's after it. */
static struct code_walk walk_call(struct binary *binary, const char *name)
{
	uint64_t entry = binary_find_string_pointer(binary, name);
	bool is_qcall = strchr(name + 1, '_');

	return code_walk_from(binary,
			      entry ? binary_pointer(binary, is_qcall ? entry + 8 : entry - 8) : 0);
}

static void find_totals(struct binary *binary, struct clr_build *build)
{
	static const struct {
		const char *getter;
		enum instruction_form form;
	} totals[CLR_TOTAL_COUNT] = {
		[CLR_TOTAL_METHODS] = { "GetCompiledMethodCount", INSN_LOAD_GLOBAL },
		[CLR_TOTAL_IL_BYTES] = { "GetCompiledILBytes", INSN_LOAD_GLOBAL },
		[CLR_TOTAL_JIT_TIME] = { "GetCompilationTimeInTicks", INSN_LOAD_GLOBAL },
		[CLR_TOTAL_EXCEPTIONS] = { "GetExceptionCount", INSN_ADDRESS_GLOBAL },
		[CLR_TOTAL_ASSEMBLIES] = { "AssemblyNative_GetAssemblyCount", INSN_ADDRESS_GLOBAL },
	};
	struct code_walk walk = walk_call(binary, "_GetTotalPauseDuration");

	build->gc_heap = code_walk_target(&walk, INSN_ADDRESS_GLOBAL, NEARBY);
	for (int i = 0; i < CLR_TOTAL_COUNT; i++) {
		walk = walk_call(binary, totals[i].getter);

		uint64_t global = code_walk_target(&walk, totals[i].form, NEARBY);
		build->total[i] = code_walk_find(&walk, totals[i].form, NEARBY) ? 0 : global;
	}
}

static uint64_t find_own_thread(struct binary *binary, uint64_t function)
{
	struct code_walk walk = code_walk_from(binary, function);

	return code_walk_find(&walk, INSN_ADDRESS_GLOBAL, NEARBY) &&
			       walk.insn.length == TLS_ADDRESS_SIZE
		       ? walk.insn.target
		       : 0;
}

static uint64_t call_before(struct binary *binary, uint64_t address)
{
	struct code_walk walk = code_walk_from(binary, address - CALL_SIZE);

	return code_walk_target(&walk, INSN_CALL, 1);
}

/* Both are "push rbp; call; pop rbp; ret", and the offset of that pop follows the first. */
static void find_diversions(struct binary *binary, struct clr_build *build)
{
	static const uint8_t end[] = { 0x5d, 0xc3, 1 + CALL_SIZE, 0, 0, 0 };
	uint64_t first = binary_find_code(binary, end, sizeof(end));
	uint64_t second = binary_next_code(binary, end, 2, first);

	if (!call_before(binary, first) ||
	    call_before(binary, first) != call_before(binary, second))
		return;
	build->diversions[0] = first;
	build->diversions[1] = second;
}

/* It pushes ten or nine registers, and then makes its frame up to HIJACK_FRAME_SIZE. */
static void find_hijack(struct binary *binary, struct clr_build *build)
{
	static const char *const prologs[] = {
		HIJACK_PUSHES "\x51\x52\x50\x48\x89\xe7\x48\x8d\x64\x24\xe0",
		HIJACK_PUSHES "\x52\x50\x48\x89\xe7\x48\x8d\x64\x24\xd8",
	};

	for (size_t i = 0; i < ARRAY_SIZE(prologs) && !build->hijack_start; i++)
		build->hijack_start = binary_find_code(binary, prologs[i], strlen(prologs[i]));

	struct code_walk walk = code_walk_from(binary, build->hijack_start);
	if (code_walk_find(&walk, INSN_CALL, NEARBY))
		build->hijack_return = walk.insn.address + walk.insn.length;
	build->hijack_end = walk.end;
}

static bool function_accesses(struct binary *binary, uint64_t function, uint64_t field)
{
	struct code_walk walk = code_walk_from(binary, function);

	while (code_walk_find(&walk, INSN_ACCESS_FIELD, WHOLE_FUNCTION))
		if (walk.insn.target == field)
			return true;
	return false;
}

static char *clr_analyse(struct binary *binary, struct clr_build *build)
{
	uint64_t functions[ANCHOR_COUNT];

	if (!binary_export(binary, "coreclr_initialize"))
		return xstrdup("a self-contained single-file program is not supported");
	find_totals(binary, build);

	char *refusal = clr_layout_read(binary, build->major, build->gc_heap, &build->layout);
	if (refusal)
		return refusal;

	binary_find_string_uses(binary, anchors, ANCHOR_COUNT, functions);
	for (int i = 0; i < ANCHOR_COUNT; i++)
		functions[i] = binary_function_entry(binary, functions[i]);
	/* It lies behind the other fields of a thread that are read. */
	if (!function_accesses(binary, functions[ANCHOR_SET_THROWN], build->layout.thread_thrown))
		return xstrdup("its threads have an unknown layout");

	memcpy(build->site, functions, sizeof(build->site));
	if (build->major > 8)
		build->site[CLR_SITE_SUSPEND] = functions[ANCHOR_SUSPEND_10];
	build->own_thread = find_own_thread(binary, build->site[CLR_SITE_SUSPEND]);
	find_diversions(binary, build);
	find_hijack(binary, build);
	clr_collectors_find(binary, build->collectors);
	return NULL;
}

struct runtime_build *clr_inspect(struct binary *binary)
{
	if (!binary_export(binary, "coreclr_initialize") && !binary_export(binary, "g_dacTable"))
		return NULL;

	struct clr_build *build = xzalloc(sizeof(*build));
	find_version(binary, build);
	build->common.refusal = clr_analyse(binary, build);
	if (!build->common.refusal)
		clr_write_recipes(build);
	return &build->common;
}
