/* The event loop: drains the ring, and gives each process in scope a tracker. */
#pragma once

#include <systemd/sd-event.h>

#include "base/atomic_file.h"
#include "kernel/kernel.h"
#include "scope/policy.h"
#include "scope/scope.h"
#include "serve/server.h"
#include "trace/engine.h"
#include "watch/code_output.h"
#include "watch/publisher.h"

struct watch_options {
	const char *dir; /* NULL for no reports */
	struct export_options export;
	struct kernel_options kernel;
	struct serve_options serve;
	struct agent_settings agent;
	struct engine_options trace;
	struct policy policy;
	struct keeping keeping;
	struct hook_options hook;
	enum log_format log_format;
	gid_t read_group; /* or NO_GROUP */
	unsigned redaction;
	bool private;
	bool debuginfod;
};

void watch_options_deinit(struct watch_options *options);

struct watcher;

/* `notify` runs on a tracker's thread. The options must outlive it. Logs its failure. */
int watcher_new(const struct watch_options *options,
		void (*notify)(void *context, const struct report_notice *notice), void *context,
		struct watcher **ret);
void watcher_free(struct watcher *watcher);
DEFINE_CLEANUP(struct watcher *, watcher_free)

/* For the command's own sources. Signals must be blocked before the first process is added. */
sd_event *watcher_event(struct watcher *watcher);
struct store *watcher_store(struct watcher *watcher);

/*
 * Puts a process in scope, with `flags` of enum process_flag. `next_program`, if given, is what it
 * is about to execute. -ESRCH if it has ended or is a kernel thread. Logs nothing.
 */
int watcher_add(struct watcher *watcher, uint32_t pid, uint32_t flags, const char *next_program);

/* Finds the runtimes that are running in a wide scope, and from then on BPF finds the new ones. */
void watcher_add_scope(struct watcher *watcher, const struct scope *scope);

/* Takes the policy and the keeping of these options. */
void watcher_change(struct watcher *watcher, const struct watch_options *options);

/* Handles the next event. */
void watcher_step(struct watcher *watcher);

/* Whether a death of any process in scope would now give a whole report. */
bool watcher_is_ready(struct watcher *watcher);

/* Names the counters that were asked for and are unknown, as soon as that can be told. */
void watcher_check_counters(struct watcher *watcher);

/* Finishes the reports of the deaths so far, and takes the probes out. */
void watcher_finish(struct watcher *watcher);

/* Whether `sender` has just sent that signal to a process that the user named. */
bool watcher_saw_signal(struct watcher *watcher, int number, uint32_t sender);

/* How many processes ran on when it finished. */
size_t watcher_count_survivors(const struct watcher *watcher);

/* Whether some jitdump file, perf map or trace file could not be written, which has been logged. */
bool watcher_lost_output(const struct watcher *watcher);
