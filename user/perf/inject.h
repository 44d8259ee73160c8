/* Makes a recording on which plain perf shows the names and lines of generated code. */
#pragma once

#include <stdbool.h>

#define STANDARD_STREAM "-"

struct injection {
	int input_fd;
	const char *input;  /* for messages */
	const char *output; /* it is replaced in one step; or STANDARD_STREAM */
	int stream_fd;	    /* where STANDARD_STREAM leads */
	const char *dump_dir;
	const char *perf; /* to add the images to its cache; or NULL */
};

enum injection_end {
	INJECTION_DONE,
	INJECTION_BAD_DUMP, /* the output was written without it */
	INJECTION_BAD_INPUT,
	INJECTION_UNWRITTEN, /* which another try may mend */
	INJECTION_STREAM_CUT,
};

/* Logs what it did, and any failure. */
enum injection_end injection_run(const struct injection *injection);
