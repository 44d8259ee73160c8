/* Finds out what an ELF file is, in a sandboxed child with a deadline: anyone can map any file. */
#pragma once

#include "runtime/runtime.h"

/* The probes that a runtime is to get, besides those that inspect() finds. */
struct probe_needs {
	bool deaths;	   /* its fatal paths; and for any other file, its recipes */
	bool events;	   /* pauses and tracepoints, each probed only while it is wanted */
	bool compilations; /* which only count */
	bool code;	   /* which tell of each compilation */
};

/* Both are malloc'ed, or NULL. */
struct inspection {
	struct runtime_build *build;
	struct recipe_book *book; /* of a file that is no runtime, such as the C library */
};

/* -EAGAIN if no child could be started; -EBADMSG if the file crashed it, or took too long. */
int inspection_run(int fd, struct probe_needs needs, struct inspection *ret);
