/* Builds one name from untrusted parts. Text past the cap is dropped, and `overflowed` says so. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define STRBUF_MAX 4096

struct strbuf {
	size_t length;
	bool overflowed;
	char text[STRBUF_MAX];
};

void strbuf_add(struct strbuf *buffer, const char *format, ...)
	__attribute__((format(printf, 2, 3)));
