#include "base/alloc.h"

#include <stdarg.h>
#include <string.h>

void *must_alloc(void *pointer)
{
	if (!pointer) {
		fputs("jitscope: out of memory\n", stderr);
		abort();
	}
	return pointer;
}

void *xzalloc(size_t size)
{
	return must_alloc(calloc(1, size ? size : 1));
}

void *xmemdup(const void *data, size_t size)
{
	void *copy = must_alloc(malloc(size ? size : 1));

	return size ? memcpy(copy, data, size) : copy;
}

char *xstrdup(const char *text)
{
	return must_alloc(strdup(text));
}

char *xasprintf(const char *format, ...)
{
	va_list args;
	char *text;

	va_start(args, format);
	int length = vasprintf(&text, format, args);
	va_end(args);
	return must_alloc(length < 0 ? NULL : text);
}
