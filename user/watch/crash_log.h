/* Tells a log pipeline of each report, in one structured entry. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

enum log_format {
	LOG_DEFAULT, /* the journal's if stderr goes there, and else text */
	LOG_TEXT,    /* which the command prints itself */
	LOG_JSON,
	LOG_JOURNAL,
};

/* LOG_DEFAULT for a word that names none. */
enum log_format log_format_parse(const char *word);

/* `path` is NULL if it was not stored. Returns whether the journal has it; a failure is logged. */
bool crash_log_write(enum log_format format, const json_t *report, const char *path);
