#include "base/log.h"

#include <stdarg.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"

static __thread const char *place_path;
static __thread unsigned place_line;

void log_set_place(const char *path, unsigned line)
{
	place_path = path;
	place_line = line;
}

static void log_write(const char *reason, const char *format, va_list args)
{
	char message[2048];
	int start = place_path ? snprintf(message, sizeof(message),
					  "%.1000s, line %u: ", place_path, place_line)
			       : 0;

	vsnprintf(message + start, sizeof(message) - start, format, args);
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
