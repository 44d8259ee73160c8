/* Where one process's generated code goes, its dump and its perf map, and what the user is told. */
#pragma once

#include <stdatomic.h>

#include "perf/dump_writer.h"
#include "perf/symbol_map.h"

#define DUMP_BYTES_MIN (64U << 10)
#define DUMP_BYTES_DEFAULT (1U << 30)

struct export_options {
	const char *dump_dir; /* NULL for no dumps */
	uint64_t dump_limit;
	bool wants_map;
};

/* What all processes share. */
struct export_context {
	struct export_options options;
	int dump_dir_fd;
	atomic_bool has_failed; /* some file could not be written */
};

static inline bool export_is_wanted(const struct export_options *options)
{
	return options->dump_dir || options->wants_map;
}

/* Logs its failure. */
int export_context_init(const struct export_options *options, struct export_context *ret);
void export_context_deinit(struct export_context *context);

struct code_output {
	struct export_context *context;
	const struct rec_process *process;
	int proc_fd; /* not owned */
	uid_t owner;
	uint64_t suspended_ns;

	struct dump_writer dump;
	bool dump_is_open, skips_files;
	bool is_left_to_another; /* the file that code_output_count() is of */
	struct symbol_map map;
	bool map_is_open;
	uint64_t map_due_ns;
	uint64_t map_pending[CODE_KINDS], map_counts[CODE_KINDS];
};

/* A file that cannot be written is announced, and left out from then on. */
void code_output_init(struct export_context *context, const struct rec_process *process,
		      int proc_fd, uint64_t attached_ns, struct code_output *ret);
void code_output_deinit(struct code_output *output);

void code_output_add(struct code_output *output, const struct code_record *code);

/* Writes what has been added. The map, which is written whole, waits for its turn unless `is_last`.
 */
void code_output_flush(struct code_output *output, bool is_last);

/* How much code of that kind is in the dump; or in the map, if no dump was asked for. */
uint64_t code_output_count(const struct code_output *output, enum code_kind kind);

/* The malloc'ed path of that file. */
char *code_output_path(const struct code_output *output);
