#include "base/strbuf.h"

#include <stdarg.h>
#include <stdio.h>

void strbuf_add(struct strbuf *buffer, const char *format, ...)
{
	size_t room = sizeof(buffer->text) - buffer->length;
	va_list args;

	va_start(args, format);
	int length = vsnprintf(buffer->text + buffer->length, room, format, args);
	va_end(args);

	if (length < 0 || (size_t)length >= room) {
		buffer->overflowed = true;
		length = (int)room - 1;
	}
	buffer->length += length;
}
