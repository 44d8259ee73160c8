/* A JVM's classes and arguments as text. No Java code is run for them. */
#pragma once

#include <jvmti.h>

#include "methods.h"

/* As Class.getName() has it. */
void text_add_java_class(struct text *text, jvmtiEnv *jvmti, jclass class);

/* Of the current thread's top frame, which is at the method's start. */
void text_add_java_arguments(struct text *text, jvmtiEnv *jvmti, JNIEnv *jni,
			     const struct method *method, size_t string_length);
