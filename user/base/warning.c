#include "base/warning.h"

#include <stdarg.h>

#include "base/json.h"

void report_warn(json_t *report, const char *code, const char *format, ...)
{
	json_t *warning = json_object();
	char message[1024];
	va_list args;

	va_start(args, format);
	vsnprintf(message, sizeof(message), format, args);
	va_end(args);
	json_set_text(warning, "code", code);
	json_set_text(warning, "message", message);
	json_array_append_new(json_ensure_array(report, "warnings"), warning);
}
