/* Writes one process's jit-PID.dump. The file always ends in a whole record, but for a kill. */
#pragma once

#include <errno.h>

#include "base/bytes.h"
#include "runtime/code_sink.h"

#define DUMP_AT_LIMIT (-ERANGE)

struct dump_writer {
	int fd;
	uint32_t pid;
	unsigned older; /* the number that the file before it got, or 0 */
	uint64_t limit, size;
	uint64_t next_index;
	int error; /* DUMP_AT_LIMIT or a write's; after any, nothing more is written */
	struct bytes pending;
	uint64_t pending_counts[CODE_KINDS], counts[CODE_KINDS];
};

/*
 * An older file of that name gets a number added to it. -EBUSY: another watcher is writing it.
 * Times are perf's. None of these logs.
 */
int dump_writer_init(int dir_fd, uint32_t pid, uint64_t start_ns, uint64_t limit,
		     struct dump_writer *ret);
void dump_writer_deinit(struct dump_writer *writer);

/* `code` has a name. */
void dump_writer_add(struct dump_writer *writer, const struct code_record *code, uint64_t time_ns);
void dump_writer_flush(struct dump_writer *writer);

/* Says that code from then on is missing. It has room even after an error, as far as can be. */
void dump_writer_close(struct dump_writer *writer, uint64_t time_ns);
