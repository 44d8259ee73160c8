/* Writes the settings where BPF reads them, while it does. */
#pragma once

#include "trace/settings.h"

/* The hook library judges the method triggers itself. A trigger that stays keeps its place. */
void trace_config_write(const struct trace_settings *settings, bool has_hook,
			struct trace_config *config);
void trace_config_clear(struct trace_config *config);

/* Whether some events leave the kernel, and so have to be fetched. */
bool trace_config_streams(const struct trace_config *config);

uint32_t trace_config_trigger_bit(const struct trace_config *config, uint32_t serial);
