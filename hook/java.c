/*
 * An agent for a JVM. It sets breakpoints at the start and at the returns of each method that the
 * plan names, which keeps that method in the interpreter and leaves all others as they are.
 */
#include <stdio.h>
#include <stdlib.h>

#include "bytecode.h"
#include "java_calls.h"
#include "java_values.h"

#define ACCESS_STATIC 0x8
#define ACCESS_ABSTRACT 0x400

static const struct hook_plan *plan;

static void release(jvmtiEnv *jvmti, void *pointer)
{
	(*jvmti)->Deallocate(jvmti, pointer);
}

/* Takes over the method's strings. Its start comes last, so that each entry has its exit. */
static bool method_instrument(jvmtiEnv *jvmti, jmethodID id, struct method method,
			      const uint8_t *code, uint32_t size)
{
	struct bytecode bytecode;

	method.returns_at_start = bytecode_decode(code, 0).returns;
	for (uint32_t at = 0; at < size; at += bytecode.size) {
		bytecode = bytecode_decode(code, at);
		method.loops_to_start |= bytecode.jumps_to_start;
		if (bytecode.returns && at)
			(*jvmti)->SetBreakpoint(jvmti, id, at);
	}
	if (!methods_add(method))
		return false;

	jvmtiError error = (*jvmti)->SetBreakpoint(jvmti, id, 0);
	return !error || error == JVMTI_ERROR_DUPLICATE;
}

static void method_consider(jvmtiEnv *jvmti, jmethodID id, const char *class_name,
			    const char *slashed_name)
{
	char *name = NULL, *signature = NULL;
	unsigned char *code = NULL;
	jint access, size;

	if ((*jvmti)->GetMethodModifiers(jvmti, id, &access) || access & ACCESS_ABSTRACT ||
	    (*jvmti)->GetMethodName(jvmti, id, &name, &signature, NULL))
		return;

	struct method method = { .id = id,
				 .match = link_match(slashed_name, name),
				 .is_static = access & ACCESS_STATIC };
	if (method.match.is_selected || method.match.triggers) {
		if ((*jvmti)->GetBytecodes(jvmti, id, &size, &code) ||
		    !(method.signature = strdup(signature)) ||
		    asprintf(&method.name, "%s.%s", class_name, name) < 0 ||
		    !method_instrument(jvmti, id, method, code, size))
			link_tell_untraceable();
	}
	release(jvmti, code);
	release(jvmti, name);
	release(jvmti, signature);
}

static void JNICALL on_class(jvmtiEnv *jvmti, UNUSED JNIEnv *jni, UNUSED jthread thread,
			     jclass class)
{
	struct text name, slashed;
	bool is_named = false;
	jmethodID *ids;
	jint count;

	text_init(&name, "");
	text_add_java_class(&name, jvmti, class);
	slashed = name;
	class_name_to_slashes(slashed.bytes);
	for (unsigned i = 0; i < plan->rule_count; i++)
		is_named |= rule_names_class(&plan->rules[i], slashed.bytes);
	if (!is_named || (*jvmti)->GetClassMethods(jvmti, class, &count, &ids))
		return;
	for (jint i = 0; i < count; i++)
		method_consider(jvmti, ids[i], name.bytes, slashed.bytes);
	release(jvmti, ids);
}

/* Breakpoints can be set only from now on. */
static void JNICALL on_start(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread)
{
	static const jvmtiEvent events[] = { JVMTI_EVENT_BREAKPOINT, JVMTI_EVENT_EXCEPTION,
					     JVMTI_EVENT_EXCEPTION_CATCH, JVMTI_EVENT_THREAD_END,
					     JVMTI_EVENT_CLASS_PREPARE };
	jclass *classes;
	jint count;

	for (size_t i = 0; i < sizeof(events) / sizeof(*events); i++)
		(*jvmti)->SetEventNotificationMode(jvmti, JVMTI_ENABLE, events[i], NULL);
	if ((*jvmti)->GetLoadedClasses(jvmti, &count, &classes))
		return;
	for (jint i = 0; i < count; i++)
		on_class(jvmti, jni, thread, classes[i]);
	release(jvmti, classes);
}

/*
 * A failure here would stop the JVM, so it only goes without. A JVM gives breakpoints to one agent,
 * so a debugger cannot be loaded too.
 */
EXPORT jint JNICALL Agent_OnLoad(JavaVM *vm, UNUSED char *options, UNUSED void *reserved)
{
	jvmtiCapabilities capabilities = { .can_generate_breakpoint_events = true,
					   .can_generate_exception_events = true,
					   .can_get_bytecodes = true };
	jvmtiEventCallbacks callbacks = { .VMInit = on_start, .ClassPrepare = on_class };
	const struct hook_plan *opened = link_open();
	jvmtiEnv *jvmti;

	if (!opened || (*vm)->GetEnv(vm, (void **)&jvmti, JVMTI_VERSION_1_2))
		return JNI_OK;
	plan = opened;
	for (unsigned i = 0; i < plan->rule_count; i++)
		capabilities.can_access_local_variables |= plan->rules[i].wants_arguments;
	calls_set_callbacks(plan, &callbacks);
	if ((*jvmti)->AddCapabilities(jvmti, &capabilities) ||
	    (*jvmti)->SetEventCallbacks(jvmti, &callbacks, sizeof(callbacks)) ||
	    (*jvmti)->SetEventNotificationMode(jvmti, JVMTI_ENABLE, JVMTI_EVENT_VM_INIT, NULL))
		fputs("jitscope: no methods are traced, since the JVM refuses breakpoints\n",
		      stderr);
	return JNI_OK;
}
