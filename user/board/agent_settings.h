/* The settings of Mono's counter agent, as --agent and MONO_PERF_AGENT give them. */
#pragma once

#include "base/endpoint.h"
#include "counters/counter.h"

#define AGENT_HZ_MAX 100

struct agent_choice {
	enum counter_topic topic;
	char *name;
};

struct agent_settings {
	struct endpoint address; /* none in a zeroed one, which stands for no agent */
	unsigned hz;
	VEC(struct agent_choice) choices; /* none: all counters */
};

/* Replaces the settings. Returns NULL, or what is wrong with the text, malloc'ed. */
char *agent_settings_parse(const char *text, struct agent_settings *settings);
void agent_settings_deinit(struct agent_settings *settings);

/* Such as "Mono JIT". */
const char *agent_category_name(enum counter_topic topic);
