/*
 * A host that waits at a gate, and only then loads a JVM and runs Target.java's steps on its own
 * main thread:
 *
 *	jvm-host LIBJVM JVM-OPTION... shop/Target STEP...
 */
#include <dlfcn.h>
#include <jni.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "steps.h"

#define MAX_OPTIONS 32
#define OWN_KEYS 40 /* more than glibc keeps inside a thread */

static JNIEnv *create_jvm(const char *path, JavaVMOption *options, int count)
{
	JavaVMInitArgs arguments = { JNI_VERSION_1_8, count, options, JNI_FALSE };
	JavaVM *jvm;
	JNIEnv *env;

	for (int i = 0; i < OWN_KEYS; i++)
		pthread_key_create(&(pthread_key_t){ 0 }, NULL);

	void *library = dlopen(path, RTLD_NOW | RTLD_GLOBAL);
	if (!library) {
		fprintf(stderr, "%s\n", dlerror());
		exit(99);
	}

	jint (*create)(JavaVM **, JNIEnv **, JavaVMInitArgs *) = dlsym(library, "JNI_CreateJavaVM");

	if (create(&jvm, &env, &arguments) != JNI_OK)
		exit(99);
	return env;
}

static void host_java(JNIEnv *env, const char *class_name, char **steps, int count)
{
	jclass class = (*env)->FindClass(env, class_name);
	jmethodID entry = (*env)->GetStaticMethodID(env, class, "main", "([Ljava/lang/String;)V");
	jclass string = (*env)->FindClass(env, "java/lang/String");
	jobjectArray array = (*env)->NewObjectArray(env, count, string, NULL);

	for (int i = 0; i < count; i++)
		(*env)->SetObjectArrayElement(env, array, i, (*env)->NewStringUTF(env, steps[i]));
	(*env)->CallStaticVoidMethod(env, class, entry, array); /* @host-java */
}

int main(int argc, char **argv)
{
	JavaVMOption options[MAX_OPTIONS];
	int count = 0;
	int next = 2;

	while (next < argc && argv[next][0] == '-' && count < MAX_OPTIONS)
		options[count++] = (JavaVMOption){ .optionString = argv[next++] };
	if (next >= argc)
		return 99;
	gate();
	host_java(create_jvm(argv[1], options, count), argv[next], argv + next + 1,
		  argc - next - 1);
	return 0;
}
