/* The native methods of Target.java, built as libshop.so. */
#include <jni.h>

#include "steps.h"

JNIEXPORT void Java_shop_Native_runStep(JNIEnv *env, jclass class, jstring step)
{
	const char *text = (*env)->GetStringUTFChars(env, step, NULL);

	(void)class;
	run_step(text); /* @jni-run-step */
	(*env)->ReleaseStringUTFChars(env, step, text);
}

JNIEXPORT void Java_shop_Native_awaitParked(JNIEnv *env, jclass class)
{
	(void)env;
	(void)class;
	await_parked(1);
}

static void call_java(JNIEnv *env, jobject callback)
{
	jmethodID run =
		(*env)->GetMethodID(env, (*env)->GetObjectClass(env, callback), "run", "()V");

	(*env)->CallVoidMethod(env, callback, run); /* @call-java */
}

JNIEXPORT void Java_shop_Native_callBack(JNIEnv *env, jclass class, jobject callback)
{
	(void)class;
	call_java(env, callback); /* @jni-call-back */
}
