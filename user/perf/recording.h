/* A perf.data file, or a stream that perf wrote in its pipe format: read, and copied with
 * additions. */
#pragma once

#include <linux/perf_event.h>

#include "base/bytes.h"
#include "base/cursor.h"
#include "base/file.h"
#include "base/vec.h"
#include "perf/progress.h"

/* A sample, or a mapping or a fork. */
struct event {
	uint64_t time_ns;
	uint64_t offset; /* of the record: in the file, or past its end in what was unpacked */
	uint64_t place;	 /* in the file, of the record or of the packed one in which it starts */
};

struct event_kind {
	uint64_t id;
	uint64_t sample_type;
};

struct recording {
	const char *path;
	struct file_view view, unpacked;
	bool is_pipe;
	uint64_t data_start, data_end;
	bool has_kinds, has_stacks; /* the latter for --call-graph dwarf */
	uint64_t sample_type;	    /* of its first kind of event */
	VEC(struct event_kind) other_kinds;
	VEC(struct cursor) symbols; /* the names of code that was loaded into the kernel */
	VEC(struct event) events;   /* in order of time */
};

/* `path` is for messages; `fd` stays the caller's. Logs its failure. `ret` is to be ended even
 * then. */
int recording_init(int fd, const char *path, struct progress *progress, struct recording *ret);
void recording_deinit(struct recording *recording);

/* A sample's words after its time: call chain, registers and stack. */
struct sample_record {
	uint32_t pid;
	uint64_t ip;
	const uint8_t *rest;
	size_t rest_size;
};

struct mapping_record {
	uint32_t pid;
	uint64_t start, end;
	bool is_code, is_anonymous;
	bool is_dotnet; /* of the memfd in which .NET keeps what it generates */
};

/* Each is false if the event is of another type. A fork is one of a new process. */
bool event_read_sample(const struct recording *recording, const struct event *event,
		       struct sample_record *ret);
bool event_read_mapping(const struct recording *recording, const struct event *event,
			struct mapping_record *ret);
bool event_read_fork(const struct recording *recording, const struct event *event,
		     uint32_t *ret_pid);

/* Changes one of its `symbols` for the copy, to a name that is no longer. */
void recording_rename_symbol(struct recording *recording, const struct cursor *symbol,
			     const char *name);

#define BUILD_ID_BYTES 20

struct new_mapping {
	uint32_t pid;
	uint64_t start, size, offset;
	const char *path;
	uint8_t build_id[BUILD_ID_BYTES]; /* unused if `path` is a name in brackets */
	const struct event *before;
	uint64_t delay_ns; /* from the time of that to its own: perf takes records by their time */
};

/* Writes the recording with these added, which are in order of `before->place`. It can be done
 * once. Logs nothing. */
int recording_write(struct recording *recording, const struct new_mapping *mappings, size_t count,
		    int fd, struct progress *progress);
