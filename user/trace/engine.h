/* A watcher's trace: its settings as BPF and each process's tracker follow them. Any thread may
 * call. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "kernel/kernel.h"
#include "trace/changes.h"
#include "trace/feed.h"
#include "trace/hook_folder.h"
#include "trace/writer.h"

struct engine_options {
	struct trace_settings *settings; /* those of the start; NULL for no tracing at all */
	struct trace_rights rights;
	struct hook_folder *hook; /* or NULL */
	bool needs_pauses;	  /* for the metrics */
	uint64_t long_pause_ns, cooldown_ns;
};

/* A process that has a tracker. The engine's lock guards what is in it. */
struct engine_member {
	struct trace_source source; /* its id is the process's key */
	unsigned generation;	    /* of the settings that its probes serve */
	struct engine_member *next, *prev;
};

/* What a tracker needs of the settings. */
struct engine_view {
	unsigned generation;
	uint64_t needs;
	uint32_t named_points; /* those that go beyond the kernel's buffers, or have a trigger */
	uint32_t stack_depth, stack_compression;

	/* For breakpoints, so there are none with the hook library. */
	struct method_rule *rules;
	size_t rule_count;
	uint32_t rule_triggers[METHOD_RULES_MAX]; /* the bit of each rule's trigger in BPF */
};

struct stream_totals {
	uint64_t produced, delivered, lost;
};

struct seen_rule {
	char *text;
	bool has_matched;
};

struct engine {
	struct engine_options options;
	struct kernel *kernel;
	int changed_fd;
	struct feed *feed;
	_Atomic unsigned generation;
	atomic_bool is_streaming;

	pthread_mutex_t lock;
	pthread_cond_t followed; /* a member has caught up, or left */
	struct changes changes;
	struct trace_settings settings;
	struct engine_member *members;
	VEC(struct seen_rule) rules; /* all that there have been */
	struct stream_totals totals[STREAM_COUNT];
	int hook_link;
	atomic_bool has_failed; /* a file is not whole */

	pthread_mutex_t writers_lock;
	struct writer *writers[OUTPUT_KINDS]; /* NULL unless all processes share the file */
};

/* `changed_fd` is an eventfd, which is written when the settings change. Logs its failure. */
int engine_new(const struct engine_options *options, struct kernel *kernel, int changed_fd,
	       struct engine **ret);
void engine_free(struct engine *engine);
DEFINE_CLEANUP(struct engine *, engine_free)

/* Has BPF make no more events. */
void engine_stop(struct engine *engine);

/* Closes the files, and tells what was delivered and lost, and which patterns matched nothing. */
void engine_finish(struct engine *engine);

/* As changes_add(). It returns once each process has its probes, or after some seconds. */
bool engine_change(struct engine *engine, struct parser *parser, const char *options,
		   uint64_t end_ns);

/* Takes back the changes that have run out, and returns when the next one does. */
uint64_t engine_expire(struct engine *engine);

/* The settings as options, with `separator` between them; malloc'ed. */
char *engine_describe(struct engine *engine, const char *separator);

void engine_join(struct engine *engine, struct engine_member *member);
void engine_leave(struct engine *engine, struct engine_member *member,
		  const struct stream_totals totals[STREAM_COUNT]);

/* Takes over `description`. */
void engine_set_description(struct engine *engine, struct engine_member *member, char *description);

/* Brings the view up to date, and returns whether it had to. A zeroed one is out of date. */
bool engine_update_view(struct engine *engine, struct engine_view *view);
void engine_view_deinit(struct engine_view *view);
void engine_note_followed(struct engine *engine, struct engine_member *member, unsigned generation);
void engine_note_match(struct engine *engine, const struct method_rule *rule);

/* As in "print". */
const char *stream_name(enum trace_stream stream);
