#include "base/log.h"

#include <stdarg.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"

static void log_write(const char *reason, const char *format, va_list args)
{
	char message[2048];

	vsnprintf(message, sizeof(message), format, args);
	cleanup(freep) char *safe = text_for_terminal(message);
	fprintf(stderr, "jitscope: %s%s%s\n", safe, reason ? ": " : "", reason ? reason : "");
}

void log_line(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	log_write(NULL, format, args);
	va_end(args);
}

int log_errno(int err, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	log_write(strerror(-err), format, args);
	va_end(args);
	return err;
}
