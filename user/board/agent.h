/* Sends one process's counters in the protocol of Mono's counter agent: see docs/counters.md. */
#pragma once

#include "board/agent_settings.h"
#include "counters/reading.h"

struct agent;

/* It keeps a copy of the settings. */
struct agent *agent_new(const struct agent_settings *settings);
void agent_free(struct agent *agent);
DEFINE_CLEANUP(struct agent *, agent_free)

/* Logs each counter that was asked for and that the process lacks, once for each program. */
void agent_check_choices(struct agent *agent, const struct reading *reading);

/* Connects if need be, and may wait some seconds for the receiver. False if nothing was sent. */
bool agent_send(struct agent *agent, const struct reading *reading);

/* When to send again. */
uint64_t agent_due_ns(const struct agent *agent);
