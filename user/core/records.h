/* Puts a core's threads and its last signal into the records that BPF would have sent. */
#pragma once

#include "capture/capture.h"
#include "core/dump.h"

/* A core has no clock, but a signal_event needs a time to count. */
#define CORE_TIME_NS 1

/* The threads get no copy of their stacks. */
void core_capture_init(const struct dump *dump, struct capture *ret);

/* Sets all of `event` but the registers. */
void signal_event_set_info(struct signal_event *event, const siginfo_t *info, uint32_t own_pid);

/* Whether a crash handler would be run for it. */
bool signal_is_crash(int number);

/* For a thread that runs on another stack than its own, into which `sp` points. */
void core_thread_move_stack(struct rec_thread *thread, const struct dump *dump, uint64_t sp);
