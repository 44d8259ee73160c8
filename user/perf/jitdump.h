/* perf's jitdump format, version 1. Times are nanoseconds of CLOCK_MONOTONIC. */
#pragma once

#include <stdint.h>

#define JITDUMP_MAGIC 0x4a695444
#define JITDUMP_VERSION 1
#define JITDUMP_NAME "jit-%u.dump"
#define JITDUMP_OLDER_NAME JITDUMP_NAME ".%u" /* from 1 on */
#define JITDUMP_OLDER_MAX 1000

/* Its time is that of the attach. Code that was there by then has an earlier one. */
struct jitdump_header {
	uint32_t magic, version, size, machine, padding, pid;
	uint64_t time_ns, flags;
};

/* Lines and unwind rules belong to the next load. */
enum jitdump_kind {
	JITDUMP_LOAD = 0,
	JITDUMP_LINES = 2,
	JITDUMP_CLOSE = 3,
	JITDUMP_UNWINDING = 4,
};

struct jitdump_head {
	uint32_t kind;
	uint32_t size; /* with the head */
	uint64_t time_ns;
};

/* The name with its NUL follows, and then the code. */
struct jitdump_load {
	uint32_t pid, tid;
	uint64_t mapped_at, address, size, index;
};

/* Each entry is an address of 8 bytes, a line and a discriminator of 4, and a file with its NUL. */
struct jitdump_lines {
	uint64_t address, count;
};

/* An .eh_frame follows and then its .eh_frame_hdr, as if they lay right after the code. */
struct jitdump_unwinding {
	uint64_t size, index_size, mapped_size;
};
