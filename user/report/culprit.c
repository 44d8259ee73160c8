#include "report/culprit.h"

#include <fnmatch.h>

#include "base/alloc.h"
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
};

static bool matches_any(const char *const *patterns, size_t count, const char *text)
{
	for (size_t i = 0; i < count; i++)
		if (fnmatch(patterns[i], text, 0) == 0)
			return true;
	return false;
}

static bool frame_starts_death(const json_t *frame)
{
	return matches_any(death_functions, ARRAY_SIZE(death_functions),
			   method_skip_wrapper(member_text(frame, "name", "")));
}

/* After a call through a bad pointer, the address says nothing and the caller is to blame. */
static bool frame_is_wild(const json_t *frame)
{
	return !json_object_get(frame, "name") && !json_object_get(frame, "module_offset");
}

bool frame_is_plumbing(const json_t *frame)
{
	if (frame_starts_death(frame))
		return true;
	if (member_equals(frame, "kind", "native"))
		return frame_is_wild(frame) ||
		       matches_any(system_modules, ARRAY_SIZE(system_modules),
				   member_text(frame, "module", ""));
	return !member_equals(frame, "kind", "managed") || member_is_true(frame, "wrapper");
}

size_t frames_find_culprit(const json_t *frames)
{
	size_t count = json_array_size(frames), at = 0;

	/* What a death function calls is plumbing too, though a stripped binary hides its name. */
	for (size_t i = 0; i < count && i < DEATH_DEPTH_MAX; i++) {
		const json_t *frame = json_array_get(frames, i);

		if (frame_starts_death(frame))
			at = i + 1;
		else if (member_is_true(frame, "signal_frame") ||
			 (member_equals(frame, "kind", "managed") && !frame_is_plumbing(frame)))
			break;
	}
	while (at < count && frame_is_plumbing(json_array_get(frames, at)))
		at++;
	return at;
}
