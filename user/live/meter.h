/*
 * Reads one living process's counters, again and again, with no BPF and no probe. It finds the
 * runtime by itself, and anew after an exec. A read can block for as long as the process's memory
 * is locked.
 */
#pragma once

#include "counters/reading.h"

#define METER_RETRY_NS (20 * NS_PER_MS) /* a good pause between reads while it is starting */

struct meter;

/* `proc_fd` is the process's /proc folder, and stays the caller's. */
struct meter *meter_new(uint32_t pid, int proc_fd);
void meter_free(struct meter *meter);
DEFINE_CLEANUP(struct meter *, meter_free)

/* -ESRCH once the process has ended. A native program's reading has only vitals. */
int meter_read(struct meter *meter, struct reading **ret);

/* Whether the last reading came so early that a runtime, or its counters, may be yet to come. */
bool meter_is_starting(const struct meter *meter);
