/*
 * Reads a process's assemblies and symbol files for a sink. The parsing is done by a sandboxed
 * child, which is started when it is needed and stopped when it has been idle.
 */
#pragma once

#include "base/broker.h"
#include "base/sandbox_server.h"
#include "ecma/assemblies.h"

struct code_sink;

/* An assembly among the sink's files. */
struct volume {
	size_t file;
	char *mvid;
	bool is_lent; /* the running child has it */
	bool has_code, has_symbols, has_problem;
};

/* A zeroed one is ready. */
struct librarian {
	struct sandbox_server server;
	struct broker broker;
	bool was_asked; /* since the last rest */
	unsigned failures;
	size_t files_seen;
	VEC(struct volume) volumes;
};

void librarian_deinit(struct librarian *librarian);

/* Call it every so often. */
void librarian_rest(struct librarian *librarian);

/* Looks at the sink's new files first. NULL if it has no such assembly. */
struct volume *librarian_find(struct code_sink *sink, const char *mvid);
struct volume *librarian_find_file(struct code_sink *sink, const struct file_id *file);

/* Runs in the child. `fd` is negative unless one was given. */
typedef void librarian_job(struct assemblies *assemblies, struct cursor *request, int fd,
			   struct bytes *reply);

/* The job has `volume`, or for NULL all assemblies. A failure is logged, and gives false. */
bool librarian_ask(struct code_sink *sink, struct volume *volume, librarian_job *job,
		   const struct bytes *request, int fd, struct bytes *reply);

/* Names the assemblies that had code and no symbol file. `kinds` is such as ".pdb". */
void librarian_tell_missing(const struct code_sink *sink, const char *kinds);
