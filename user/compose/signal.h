/* What a signal says about a death. */
#pragma once

#include <jansson.h>

#include "base/shared.h"

/* In place of a signal's code: a fault of which only the address is known, and nothing known. */
#define SIGNAL_CODE_SOME_FAULT 0x1000
#define SIGNAL_CODE_LOST 0x1001

/* A report's `cause`, as far as the kernel knows it. `thread` took the signal, and may be NULL. */
json_t *signal_cause(const struct signal_event *signal, const struct rec_thread *thread);

/* The `cause` of a snapshot, which `signal` asked for unless its time is 0. */
json_t *signal_snapshot_cause(const struct signal_event *signal);
