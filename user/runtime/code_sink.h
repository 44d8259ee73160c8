/* How an adapter hands over each piece of generated code as it appears, for profilers. */
#pragma once

#include "memory/memory.h"
#include "runtime/librarian.h"
#include "target/target.h"

#define CODE_BYTES_MAX (64U << 20)

/* It holds from its offset to the next one's. */
struct code_line {
	uint32_t offset;
	uint32_t line;
	char *file;
};

typedef VEC(struct code_line) line_list;

/* Offsets must not fall. The first line also covers the code before it. */
void line_list_add(line_list *lines, uint32_t offset, const char *file, uint32_t line);
void line_list_deinit(line_list *lines);

enum code_kind {
	CODE_COMPILED, /* a method that the runtime's own counter counts */
	CODE_STUB,     /* other generated code, or a method that was handed over before */
	CODE_IN_FILE,  /* compiled ahead of time */
	CODE_KINDS,
};

struct code_record {
	enum code_kind kind;
	uint64_t time_ns; /* from when it was there */
	uint32_t tid;	  /* that made it, or 0 */
	uint64_t start;
	uint32_t size;
	const char *name; /* NULL if it could not be read */

	/* Only for a sink that wants detail, and only as far as they are known. */
	const uint8_t *bytes;
	line_list lines;
	const uint8_t *rules; /* DWARF call frame instructions, factored by 1 and -8 */
	size_t rules_size;
};

struct sink_file {
	struct mapping mapping; /* with no address, if it was only announced */
	uint64_t time_ns;	/* from when it was there */
};

struct code_sink {
	void (*add)(struct code_sink *sink, const struct code_record *code);
	bool wants_detail;
	uint32_t pid;
	struct memory *memory;	    /* the living process's, and else what its files hold */
	struct target_files opener; /* with no root: side files come from this broker */
	int (*start_broker)(const struct code_sink *sink, struct broker *ret);
	struct librarian librarian;
	VEC(struct sink_file) files; /* it only grows */
	uint64_t complete_ns;	     /* code that a scan finds may have been there since then */
	bool is_doubtful;	     /* probes may have missed code since the last scan */

	/* The adapter keeps the runtime's own count of compiled methods here. */
	bool has_count;
	uint64_t count;
};

/* A new descriptor of the file with that index. */
int code_sink_open(const struct code_sink *sink, size_t file);

void code_sink_count(struct code_sink *sink, uint64_t count);
