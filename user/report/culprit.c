#include "report/culprit.h"

#include <fnmatch.h>
#include <linux/types.h>

#include "base/alloc.h"
#include "hook.h"
#include "report/query.h"

/* How far down a stack the function that began a deliberate death is looked for. */
enum {
	DEATH_DEPTH_MAX = 24
};

/* Their inner functions vary with the CPU, and have names only where debug files are installed. */
static const char *const system_modules[] = {
	"libc.so*",	"libc-[0-9]*",	   "libc.musl-*",   "ld-linux*",
	"ld-musl-*",	"libpthread[.-]*", "libstdc++.so*", "libc++abi.so*",
	"libgcc_s.so*", "\\[vdso]",	   "linux-vdso*",
};

static const char *const death_functions[] = {
	"abort",
	"raise",
	"gsignal",
	"pthread_kill",
	"__pthread_kill*",
	"__GI_abort",
	"__GI_raise",
	"__assert_fail*",
	"__assert_perror_fail",
	"__libc_message*",
	"__fortify_fail",
	"__chk_fail",
	"__stack_chk_fail",
	"malloc_printerr",
	"__cxa_throw",
	"__cxa_rethrow",
	"std::terminate*",
	"std::__throw_*",
	"__rustc::*",
	"rust_begin_unwind",
	"rust_panic*",
	"core::option::*unwrap",
	"core::option::*expect",
	"core::option::*_failed",
	"core::panicking::*",
	"core::result::*unwrap",
	"core::result::*expect",
	"core::result::*_failed",
	"std::panicking::begin_panic*",
	"std::panicking::panic_*",
	"std::panicking::rust_panic*",
	"std::process::abort*",
	"std::sys::*::abort_internal*",
	"g_assertion_message*",
	"monoeg_assert*",
	"monoeg_g_log*",
	"monoeg_log_default_handler",
	"mono_assertion_message*",
	"mono_log_write_*",
	"System.Environment:FailFast *",
	"System.ThrowHelper:*",
	"System.Diagnostics.Debug:Assert *",
	"System.Diagnostics.Debug:Fail *",
	"System.Runtime.ExceptionServices.ExceptionDispatchInfo:Throw *",
	"System.Environment.FailFast(*",
	"System.ThrowHelper.*",
	"System.Diagnostics.Debug.Assert(*",
	"System.Diagnostics.Debug.Fail(*",
	"System.Runtime.ExceptionServices.ExceptionDispatchInfo.Throw(*",
};

/* What they run on a program's behalf differs between interpreted and compiled callers. */
static const char *const machine_modules[] = { "libjvm.so", "libjli.so", "libcoreclr.so",
					       "libclrjit.so" };

static const char *const machine_death_functions[] = {
	"VMError::*",
	"os::abort*",
	"os::die*",
	"report_fatal*",
	"report_java_out_of_memory*",
	"report_should_not_*",
	"report_vm_error*",
	"report_vm_out_of_memory*",
	"vm_abort*",
	"vm_exit*",
};

/* Intrinsics, which leave no frame once compiled, and glue that is generated as a program warms. */
static const char *const plumbing_methods[] = {
	"sun.misc.Unsafe.*",
	"jdk.internal.misc.Unsafe.*",
	"jdk.internal.misc.ScopedMemoryAccess.*",
	"java.lang.invoke.*",
	"sun.reflect.*Accessor*",
	"jdk.internal.reflect.*Accessor*",
	"*$$Lambda[$/+.]*",
};

/* The same few methods allocate for every program, so they do not tell one leak from another. */
static const char *const library_methods[] = { "java.*", "javax.*", "jdk.*", "sun.*" };

static bool matches_any(const char *const *patterns, size_t count, const char *text)
{
	for (size_t i = 0; i < count; i++)
		if (fnmatch(patterns[i], text, 0) == 0)
			return true;
	return false;
}

#define MATCHES(patterns, text) matches_any(patterns, ARRAY_SIZE(patterns), text)

static bool frame_is_in_machine(const json_t *frame)
{
	return MATCHES(machine_modules, member_text(frame, "module", ""));
}

static bool frame_starts_death(const json_t *frame)
{
	const char *name = method_skip_wrapper(member_text(frame, "name", ""));

	return MATCHES(death_functions, name) ||
	       (frame_is_in_machine(frame) && MATCHES(machine_death_functions, name));
}

/* After a call through a bad pointer, the address says nothing and the caller is to blame. */
static bool frame_is_wild(const json_t *frame)
{
	return !json_object_get(frame, "name") && !json_object_get(frame, "module_offset");
}

enum frame_role frame_role(const json_t *frame)
{
	const char *name = member_text(frame, "name", "");

	if (frame_starts_death(frame))
		return ROLE_PLUMBING;
	if (member_equals(frame, "kind", "native")) {
		if (frame_is_wild(frame) ||
		    MATCHES(system_modules, member_text(frame, "module", "")))
			return ROLE_PLUMBING;
		return frame_is_in_machine(frame) ? ROLE_MACHINE : ROLE_PROGRAM;
	}
	if (!member_equals(frame, "kind", "managed") || member_is_true(frame, "wrapper") ||
	    member_is_true(frame, "hidden") || MATCHES(plumbing_methods, name))
		return ROLE_PLUMBING;
	return MATCHES(library_methods, name) ? ROLE_LIBRARY : ROLE_PROGRAM;
}

/* What a death function calls is plumbing too, though a stripped binary hides its name. */
static size_t frames_skip_death(const json_t *frames)
{
	size_t count = json_array_size(frames), at = 0;

	/* A trigger action is about the method that called the hook library. */
	if (member_equals(json_array_get(frames, 0), "name", HOOK_SITE))
		while (at + 1 < count &&
		       !member_equals(json_array_get(frames, at), "kind", "managed"))
			at++;
	for (size_t i = 0; i < count && i < DEATH_DEPTH_MAX; i++) {
		const json_t *frame = json_array_get(frames, i);

		if (frame_starts_death(frame))
			at = i + 1;
		else if (member_is_true(frame, "signal_frame") ||
			 (member_equals(frame, "kind", "managed") &&
			  frame_role(frame) != ROLE_PLUMBING))
			break;
	}
	return at;
}

size_t frames_find_culprit(const json_t *frames)
{
	size_t count = json_array_size(frames), culprit = count;
	enum frame_role best = ROLE_PLUMBING;

	for (size_t i = frames_skip_death(frames); i < count && best != ROLE_PROGRAM; i++) {
		enum frame_role role = frame_role(json_array_get(frames, i));

		if (role > best) {
			best = role;
			culprit = i;
		}
	}
	return culprit;
}
