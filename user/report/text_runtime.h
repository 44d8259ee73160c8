/* How the text form speaks of each runtime. */
#pragma once

#include <jansson.h>

struct runtime_words {
	const char *name;  /* as in process.runtime.name */
	const char *title; /* before its version */
	const char *label; /* in the kind column of its frames */
	const char *code;  /* after "called from" */
};

/* Never NULL: an unknown runtime gets general words, and no title. */
const struct runtime_words *report_runtime_words(const json_t *report);
