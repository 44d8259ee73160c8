/* A profiler for Mono, whose JIT adds calls of it to just the methods that it asks for. */
#include <errno.h>

#include "methods.h"
#include "mono_values.h"

static const struct hook_plan *plan;
static __thread unsigned depth;

/* Wrappers and dynamic methods have no token, and are not traced. */
static const struct method *method_learn(struct mono_method *id)
{
	struct text class_name;

	if (!mono_method_get_token(id))
		return NULL;
	text_init(&class_name, "");
	text_add_mono_class(&class_name, mono_method_get_class(id));
	class_name_to_slashes(class_name.bytes);

	struct method_match match = link_match(class_name.bytes, mono_method_get_name(id));
	if (!match.is_selected && !match.triggers)
		return NULL;

	char *name = mono_method_full_name(id, true);
	struct method method = { .id = id, .match = match, .name = strdup(name) };
	mono_free(name);
	return methods_add(method);
}

static int on_compile(UNUSED void *profiler, struct mono_method *id)
{
	const struct method *method = method_learn(id);

	if (!method)
		return 0;
	return CALL_ENTER | CALL_LEAVE | CALL_TAIL_CALL | CALL_EXCEPTION_LEAVE |
	       (method->match.wants_arguments ? CALL_ENTER_CONTEXT : 0);
}

/* A thread that waits must not hold up a collection. */
static void hold_thread(struct hold hold)
{
	void *stack = NULL;

	if (!hold.ticket && !hold.sleeps)
		return;

	void *cookie = mono_threads_enter_gc_safe_region(&stack);
	link_wait(hold);
	mono_threads_exit_gc_safe_region(cookie, &stack);
}

/* `detail` is the call's context or the exception, if there is one to tell of. */
static void method_report(struct mono_method *id, enum tracepoint point, void *detail)
{
	int saved_errno = errno;
	const struct method *method = methods_find(id) ?: method_learn(id);
	bool is_entry = point == POINT_METHOD_ENTRY;
	struct text text;

	if (!method)
		return;
	text_init(&text, method->name);
	if (is_entry && method->match.wants_arguments) {
		text_add_break(&text);
		text_add_mono_arguments(&text, id, detail, plan->string_length);
	} else if (!is_entry && detail) {
		text_add_break(&text);
		text_add_mono_class(&text, mono_object_get_class(detail));
	}

	depth -= !is_entry && depth && method->match.is_selected;
	hold_thread(link_report(&method->match, point, depth, &text));
	depth += is_entry && method->match.is_selected;
	errno = saved_errno;
}

static void on_enter(UNUSED void *profiler, struct mono_method *id, void *context)
{
	method_report(id, POINT_METHOD_ENTRY, context);
}

static void on_leave(UNUSED void *profiler, struct mono_method *id, UNUSED void *detail)
{
	method_report(id, POINT_METHOD_EXIT, NULL);
}

static void on_unwind(UNUSED void *profiler, struct mono_method *id, void *exception)
{
	method_report(id, POINT_METHOD_THROW, exception);
}

EXPORT void mono_profiler_init_jitscope(UNUSED const char *description)
{
	const struct hook_plan *opened = mono_profiler_create ? link_open() : NULL;

	if (!opened)
		return;
	plan = opened;
	for (unsigned i = 0; i < plan->rule_count; i++)
		if (plan->rules[i].wants_arguments)
			mono_profiler_enable_call_context_introspection();

	void *handle = mono_profiler_create(NULL);
	mono_profiler_set_call_instrumentation_filter_callback(handle, on_compile);
	mono_profiler_set_method_enter_callback(handle, on_enter);
	mono_profiler_set_method_leave_callback(handle, on_leave);
	mono_profiler_set_method_tail_call_callback(handle, on_leave);
	mono_profiler_set_method_exception_leave_callback(handle, on_unwind);
}
