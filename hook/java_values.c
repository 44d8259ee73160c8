#include "java_values.h"

#include <inttypes.h>

void text_add_java_class(struct text *text, jvmtiEnv *jvmti, jclass class)
{
	char *signature;

	if ((*jvmti)->GetClassSignature(jvmti, class, &signature, NULL))
		return text_add(text, "?");

	bool is_plain = *signature == 'L';
	/* A hidden class has a dot before its address, which its name has as a slash. */
	for (char *at = signature; *at; at++)
		*at = *at == '/' ? '.' : *at == '.' ? '/' : *at;
	text_add(text, "%.*s", (int)strlen(signature) - 2 * is_plain, signature + is_plain);
	(*jvmti)->Deallocate(jvmti, (unsigned char *)signature);
}

static void text_add_object(struct text *text, jvmtiEnv *jvmti, JNIEnv *jni, jobject object,
			    size_t string_length)
{
	uint16_t units[STRING_UNITS_MAX];
	struct text name;

	if (!object)
		return text_add(text, "null");
	text_init(&name, "");
	text_add_java_class(&name, jvmti, (*jni)->GetObjectClass(jni, object));
	if (!string_length || strcmp(name.bytes, "java.lang.String") != 0)
		return text_add(text, "%s", name.bytes);

	size_t length = (*jni)->GetStringLength(jni, object);
	size_t count = length < string_length ? length : string_length;
	(*jni)->GetStringRegion(jni, object, 0, count, units);
	text_add_string(text, '"', units, count, length);
}

static jvmtiError local_read(jvmtiEnv *jvmti, char type, jint slot, jvalue *ret)
{
	if (type == 'L' || type == '[')
		return (*jvmti)->GetLocalObject(jvmti, NULL, 0, slot, &ret->l);
	if (type == 'J')
		return (*jvmti)->GetLocalLong(jvmti, NULL, 0, slot, &ret->j);
	if (type == 'F')
		return (*jvmti)->GetLocalFloat(jvmti, NULL, 0, slot, &ret->f);
	if (type == 'D')
		return (*jvmti)->GetLocalDouble(jvmti, NULL, 0, slot, &ret->d);
	return (*jvmti)->GetLocalInt(jvmti, NULL, 0, slot, &ret->i);
}

static void text_add_primitive(struct text *text, char type, jvalue value)
{
	if (type == 'J')
		text_add(text, "%" PRId64, (int64_t)value.j);
	else if (type == 'F')
		text_add(text, "%.9g", value.f);
	else if (type == 'D')
		text_add(text, "%.17g", value.d);
	else if (type == 'Z')
		text_add(text, value.i ? "true" : "false");
	else if (type == 'C')
		text_add_string(text, '\'', &(uint16_t){ value.i }, 1, 1);
	else
		text_add(text, "%d", value.i);
}

void text_add_java_arguments(struct text *text, jvmtiEnv *jvmti, JNIEnv *jni,
			     const struct method *method, size_t string_length)
{
	jint slot = !method->is_static;

	text_add(text, "(");
	for (const char *type = method->signature + 1; *type != ')'; type++) {
		jvalue value;

		text_add(text, "%s", slot > !method->is_static ? ", " : "");
		(*jni)->PushLocalFrame(jni, 2);
		if (local_read(jvmti, *type, slot, &value))
			text_add(text, "?");
		else if (*type == 'L' || *type == '[')
			text_add_object(text, jvmti, jni, value.l, string_length);
		else
			text_add_primitive(text, *type, value);
		(*jni)->PopLocalFrame(jni, NULL);
		slot += *type == 'J' || *type == 'D' ? 2 : 1;
		type += strspn(type, "[");
		if (*type == 'L')
			type = strchr(type, ';');
	}
	text_add(text, ")");
}
