/* Reads a jitdump file. */
#pragma once

#include "base/cursor.h"
#include "base/file.h"
#include "base/vec.h"
#include "runtime/code_map.h"

/* It points into the file. */
struct load {
	struct code_range range;
	uint64_t time_ns;
	const char *name;
	const uint8_t *bytes;
	struct cursor lines; /* the entries alone */
	struct cursor rules;

	/* For its user. */
	uint32_t mapped_in; /* the last of its process's epochs in which it was mapped, or 0 */
	uint32_t image;
};

struct jitdump {
	struct file_view view;
	VEC(struct load) loads; /* in order of time, and else as in the file */
	uint64_t begun_ns;
	uint64_t last_ns;   /* of any record */
	uint64_t closed_ns; /* UINT64_MAX if it was not */
	bool is_cut;	    /* in a record */
};

/* Takes over `view`. Returns NULL, or what is wrong with it as in "it is empty". */
const char *jitdump_init(struct file_view view, struct jitdump *ret);
void jitdump_deinit(struct jitdump *dump);

/* Its watcher holds a lock on it. */
bool jitdump_is_being_written(int fd);

struct line_entry {
	uint64_t address;
	uint32_t line;
	const char *file;
};

/* `entry` is zeroed at first, and then holds the one before. */
bool lines_next(struct cursor *lines, struct line_entry *entry);
