/*
 * Goes through a recording in order of time, beside each process's dump, to find which code each
 * sample meets. perf is told of a piece of code just before the first such sample.
 */
#pragma once

#include "base/hash.h"
#include "perf/dump_reader.h"
#include "perf/recording.h"

struct address_range {
	uint64_t start, end;
};

struct hit {
	struct load *load;
	const struct event *sample;
	uint32_t epoch;
};

/* A mapping of .NET's code. perf is told of it again, by another name, this much later. */
#define RENAME_DELAY_NS 1

struct renaming {
	struct address_range range;
	const struct event *mapping;
};

struct profiled {
	uint32_t pid;
	bool has_dump;
	struct jitdump dump;
	VEC(struct hit) hits;		    /* in order of time; one for each load and epoch */
	VEC(struct load *) met;		    /* each once */
	VEC(struct address_range) mappings; /* all that it ever had, if the samples hold stacks */
	VEC(struct renaming) renamings;

	/* Of the samples whose own address is in generated code or in a load. */
	uint64_t named, unnamed;
	uint64_t early, late; /* the named ones from before the dump began, and after it ended */

	size_t next_load;
	struct code_map code;
	struct code_map generated; /* its anonymous mappings of code */
	uint64_t low, high;
	uint32_t epoch; /* a new mapping of code may hide from perf all that it was told before */
	uint64_t renamed_ns; /* of the last renaming, which may hide it too */
	UT_hash_handle hh;
};

struct replay {
	struct profiled *processes;
	bool has_bad_dump; /* which has been logged, and left out */
};

/* `dump_dir` is the path of `dump_dir_fd`. */
void replay_init(const struct recording *recording, int dump_dir_fd, const char *dump_dir,
		 struct progress *progress, struct replay *ret);
void replay_deinit(struct replay *replay);
