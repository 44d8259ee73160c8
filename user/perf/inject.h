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

/* The malloc'ed path of the folder in which the output's images go. */
char *injection_folder(const char *output);

/* Logs what it did, and any failure. With a bad dump it writes the output and fails. */
int injection_run(const struct injection *injection);
