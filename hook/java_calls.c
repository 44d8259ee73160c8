#include "java_calls.h"

#include <stdlib.h>

#include "java_values.h"

struct call {
	struct call *caller;
	const struct method *method;
	jint frames; /* of its thread, with its own */
	unsigned depth;
};

static size_t string_length;

/* JVMTI's storage is a virtual thread's own, whichever thread carries it. */
static struct call *calls_innermost(jvmtiEnv *jvmti)
{
	void *call = NULL;

	(*jvmti)->GetThreadLocalStorage(jvmti, NULL, &call);
	return call;
}

static void call_begin(jvmtiEnv *jvmti, JNIEnv *jni, struct call *caller,
		       const struct method *method, jint frames)
{
	struct call *call = malloc(sizeof(*call));
	struct text text;

	if (!call)
		return;
	*call = (struct call){ caller, method, frames,
			       caller ? caller->depth + caller->method->match.is_selected : 0 };
	(*jvmti)->SetThreadLocalStorage(jvmti, NULL, call);
	text_init(&text, method->name);
	if (method->match.wants_arguments) {
		text_add_break(&text);
		text_add_java_arguments(&text, jvmti, jni, method, string_length);
	}
	link_wait(link_report(&method->match, POINT_METHOD_ENTRY, call->depth, &text));
}

/* Returns its caller. `exception` is the class of one, if that is known. */
static struct call *call_end(jvmtiEnv *jvmti, struct call *call, enum tracepoint point,
			     jclass exception)
{
	struct call *caller = call->caller;
	struct text text;

	(*jvmti)->SetThreadLocalStorage(jvmti, NULL, caller);
	text_init(&text, call->method->name);
	if (exception) {
		text_add_break(&text);
		text_add_java_class(&text, jvmti, exception);
	}
	link_wait(link_report(&call->method->match, point, call->depth, &text));
	free(call);
	return caller;
}

/* Whether the call has a frame below the top one. Native code catches exceptions unseen. */
static bool call_is_below(jvmtiEnv *jvmti, const struct call *call, jint frames)
{
	jmethodID id;
	jlocation location;

	return call->frames < frames &&
	       ((*jvmti)->GetFrameLocation(jvmti, NULL, frames - call->frames, &id, &location) ||
		id == call->method->id);
}

static bool call_is_top(const struct call *call, const struct method *method, jint frames)
{
	return call && call->frames == frames && call->method == method;
}

static void JNICALL on_breakpoint(jvmtiEnv *jvmti, JNIEnv *jni,
				  jthread thread __attribute__((unused)), jmethodID id,
				  jlocation location)
{
	const struct method *method = methods_find(id);
	struct call *call = calls_innermost(jvmti);
	jint frames;

	if (!method || (*jvmti)->GetFrameCount(jvmti, NULL, &frames))
		return;
	while (call && call->frames > frames)
		call = call_end(jvmti, call, POINT_METHOD_THROW, NULL);
	if (location == 0 && !(method->loops_to_start && call_is_top(call, method, frames))) {
		while (call && !call_is_below(jvmti, call, frames))
			call = call_end(jvmti, call, POINT_METHOD_THROW, NULL);
		call_begin(jvmti, jni, call, method, frames);
		call = calls_innermost(jvmti);
	}
	if ((location || method->returns_at_start) && call_is_top(call, method, frames))
		call_end(jvmti, call, POINT_METHOD_EXIT, NULL);
}

static void JNICALL on_catch(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread __attribute__((unused)),
			     jmethodID id __attribute__((unused)),
			     jlocation location __attribute__((unused)), jobject exception)
{
	struct call *call = calls_innermost(jvmti);
	jint frames;

	if (!call || (*jvmti)->GetFrameCount(jvmti, NULL, &frames))
		return;

	jclass class = exception ? (*jni)->GetObjectClass(jni, exception) : NULL;
	while (call && call->frames > frames)
		call = call_end(jvmti, call, POINT_METHOD_THROW, class);
}

static void JNICALL on_thread_end(jvmtiEnv *jvmti, JNIEnv *jni __attribute__((unused)),
				  jthread thread __attribute__((unused)))
{
	for (struct call *call = calls_innermost(jvmti); call;)
		call = call_end(jvmti, call, POINT_METHOD_THROW, NULL);
}

void calls_set_callbacks(const struct hook_plan *plan, jvmtiEventCallbacks *callbacks)
{
	string_length = plan->string_length;
	callbacks->Breakpoint = on_breakpoint;
	callbacks->ExceptionCatch = on_catch;
	callbacks->ThreadEnd = on_thread_end;
}
