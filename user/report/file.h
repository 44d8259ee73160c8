/* A report as a file: its layout, and how it is read whole or only as far as a listing needs. */
#pragma once

#include <jansson.h>

enum {
	REPORT_FORMAT = 1,
	REPORT_BYTES_MAX = 256 << 20,
};

/* How much has to be read. Less than the whole may miss damage further on. */
enum report_extent {
	REPORT_WHOLE,
	REPORT_HEAD,  /* up to the first thread's innermost frames */
	REPORT_CAUSE, /* up to the cause */
};

/* What is wrong with a file and how to mend it, worded to follow "cannot read PATH: ". */
struct report_problem {
	char text[384];
};

/* The file's content without its closing newline; malloc'ed. NULL if it cannot be encoded. */
char *report_encode(const json_t *report);

/* Reads `name` as openat() finds it with the added `open_flags`. Logs nothing. */
int report_load_at(int dir_fd, const char *name, int open_flags, enum report_extent extent,
		   json_t **ret, struct report_problem *problem);

/* Reads and checks a whole report. Logs its failure. */
int report_load(const char *path, json_t **ret);
