// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* All BPF programs, in one object so that they share their maps. They capture and never unwind. */
#include "on_lifecycle.h"
#include "on_method.h"
#include "on_oom.h"
#include "on_probe.h"
#include "on_signal.h"
#include "on_sweep.h"

/* The kernel lends its memory-reading helpers only to GPL-compatible programs. */
char LICENSE[] SEC("license") = "Dual MIT/GPL";
