/* What is used of Mono's embedding and profiler API. It is weak, since a JVM loads this too. */
#pragma once

#include <stdint.h>

#pragma GCC visibility push(default)

#define MONO_API __attribute__((weak))

struct mono_class;
struct mono_context;
struct mono_method;
struct mono_object;
struct mono_signature;
struct mono_type;

/* MonoProfilerCallInstrumentationFlags */
enum {
	CALL_ENTER = 1 << 1,
	CALL_ENTER_CONTEXT = 1 << 2,
	CALL_LEAVE = 1 << 3,
	CALL_TAIL_CALL = 1 << 5,
	CALL_EXCEPTION_LEAVE = 1 << 6,
};

typedef int mono_filter(void *profiler, struct mono_method *method);
typedef void mono_callback(void *profiler, struct mono_method *method, void *detail);

MONO_API void *mono_profiler_create(void *profiler);
MONO_API void mono_profiler_set_call_instrumentation_filter_callback(void *handle,
								     mono_filter *filter);
MONO_API void mono_profiler_set_method_enter_callback(void *handle, mono_callback *callback);
MONO_API void mono_profiler_set_method_leave_callback(void *handle, mono_callback *callback);
MONO_API void mono_profiler_set_method_tail_call_callback(void *handle, mono_callback *callback);
MONO_API void mono_profiler_set_method_exception_leave_callback(void *handle,
								mono_callback *callback);
MONO_API int mono_profiler_enable_call_context_introspection(void);
MONO_API void *mono_profiler_call_context_get_argument(struct mono_context *context,
						       uint32_t position);
MONO_API void mono_profiler_call_context_free_buffer(void *buffer);

MONO_API void *mono_threads_enter_gc_safe_region(void **stack);
MONO_API void mono_threads_exit_gc_safe_region(void *cookie, void **stack);
MONO_API void mono_free(void *pointer);

MONO_API char *mono_method_full_name(struct mono_method *method, int with_signature);
MONO_API const char *mono_method_get_name(struct mono_method *method);
MONO_API uint32_t mono_method_get_token(struct mono_method *method);
MONO_API struct mono_class *mono_method_get_class(struct mono_method *method);
MONO_API struct mono_signature *mono_method_signature(struct mono_method *method);
MONO_API struct mono_type *mono_signature_get_params(struct mono_signature *signature, void **at);

MONO_API const char *mono_class_get_name(struct mono_class *class);
MONO_API const char *mono_class_get_namespace(struct mono_class *class);
MONO_API struct mono_class *mono_class_get_nesting_type(struct mono_class *class);
MONO_API struct mono_class *mono_class_from_mono_type(struct mono_type *type);
MONO_API struct mono_class *mono_get_string_class(void);
MONO_API struct mono_class *mono_object_get_class(struct mono_object *object);
MONO_API const uint16_t *mono_string_chars(struct mono_object *string);
MONO_API int mono_string_length(struct mono_object *string);

MONO_API int mono_type_get_type(struct mono_type *type);
MONO_API int mono_type_is_byref(struct mono_type *type);
MONO_API int mono_type_is_reference(struct mono_type *type);
MONO_API struct mono_type *mono_type_get_underlying_type(struct mono_type *type);

#pragma GCC visibility pop
