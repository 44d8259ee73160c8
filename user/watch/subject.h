/* One process in scope: what is known of it, and what its records and its timers lead to. */
#pragma once

#include "board/board.h"
#include "capture/capture.h"
#include "compose/worker.h"
#include "watch/attachment.h"
#include "watch/code_export.h"
#include "watch/conduct.h"
#include "watch/dying.h"
#include "watch/mailbox.h"
#include "watch/metering.h"
#include "watch/publisher.h"
#include "watch/snapshots.h"
#include "watch/tracing.h"

/* What all subjects share. */
struct subject_context {
	struct kernel *kernel;
	struct files *files;
	struct roots *roots; /* NULL unless the scope is the host or a cgroup */
	struct shared_policy policy;
	struct engine *engine;
	const char *dir; /* of reports and dumps, or NULL */
	struct publisher publisher;
	struct debug_search search;
	struct export_context export;
	struct board *board; /* NULL unless counters are served or sent */
};

struct subject {
	struct subject_context *context;
	struct rec_process process;
	int proc_fd;	    /* negative if the process was gone when it was met */
	char *exe, *cgroup; /* NULL until they are known */
	json_t *home;	    /* of that cgroup */
	struct conduct conduct;
	struct holdings holdings;
	struct attachment attachment;
	const struct mapped_file *prepared; /* the program that it was about to execute */
	struct code_export *export;	    /* NULL unless that was asked for */
	struct capture capture;
	struct dying dying;
	struct snapshots snapshots;
	struct metering metering;
	struct tracing tracing;
	uint64_t dropped_records;
	unsigned earlier_deaths;

	bool awaits_exec;    /* it was held before one when it was met */
	bool is_listed;	     /* a whole list of its mappings has come */
	bool awaits_address; /* a file was announced, which the next list may come too soon for */
	uint64_t list_ns;    /* when to ask for the next */
	uint64_t handler_check_ns; /* UINT64_MAX if none is due */
	uint64_t last_suspect_ns;

	struct oom_kill *oom; /* or NULL */
	bool has_left;	      /* the scope */
	bool has_exited;
	struct rec_exit exit;
};

/* `next_program`, if given, is what the process is about to execute. */
void subject_init(struct subject_context *context, const struct rec_process *process,
		  const char *next_program, struct subject *ret);

/* Finishes the report, if there is one to finish. */
void subject_deinit(struct subject *subject);

void subject_add_record(struct subject *subject, const struct rec_head *record, size_t size);
void subject_count_dropped(struct subject *subject, const struct batch *batch);

/* Does what is due, and sets when to call again at the latest. False once nothing is left to do. */
bool subject_tend(struct subject *subject, bool stopping, uint64_t *ret_due_ns);

/* A command that is held before its exec is still jitscope. */
bool subject_is_held(const struct subject *subject);

void subject_sweep(const struct subject *subject, enum sweep_mode mode);

/* Opens its file, and notes what that tells of the program. Returns as holdings_add(). */
const struct mapped_file *subject_hold(struct subject *subject, const struct mapping *mapping);

/* Opens the files of mappings that came with a capture, and so may first meet its runtime. */
void subject_hold_mappings(struct subject *subject, const mapping_list *mappings);

/* Others' signals to a native descendant are its parent's business, unless they are crashes. */
bool subject_reports_kills(const struct subject *subject);

/* As worker_compose(). */
json_t *subject_compose(struct subject *subject, struct capture *capture, mapping_list *mappings,
			uint64_t lost_records);

/* Likewise, for something else than a report, with the capture's own mappings. */
json_t *subject_compose_with(struct subject *subject, struct capture *capture,
			     worker_composer *compose, void *context);

/* For a process that has exited. */
void subject_set_exit_status(const struct subject *subject, json_t *report);
