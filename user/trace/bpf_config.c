#include "trace/bpf_config.h"

#include <string.h>

uint32_t trace_config_trigger_bit(const struct trace_config *config, uint32_t serial)
{
	for (int i = 0; i < TRIGGERS_MAX; i++)
		if (config->triggers[i].points && config->triggers[i].serial == serial)
			return 1U << i;
	return 0;
}

/* BPF ignores a trigger with no points, so those are set last. */
static void config_add_trigger(struct trace_config *config, const struct clause *clause)
{
	struct trigger *trigger = config->triggers;
	uint32_t set = clause->points ?: POINT_BIT(POINT_METHOD_ENTRY);

	while (trigger->points)
		trigger++;
	if (clause->rule.entry_action & (ACTION_JSTACKTRACE | ACTIONS_OF_THREAD))
		set &= ~PROCESS_POINTS;
	*trigger = (struct trigger){ .serial = clause->serial,
				     .action = clause->rule.entry_action,
				     .is_of_method = !clause->points,
				     .delay = clause->rule.delay,
				     .matches = clause->rule.matches };
	__atomic_store_n(&trigger->points, set, __ATOMIC_RELEASE);
}

static void config_write_triggers(const struct trace_settings *settings, bool has_hook,
				  struct trace_config *config)
{
	const struct clause *end = settings->clauses + settings->clause_count;
	uint32_t kept = 0, triggered = 0;
	unsigned hook_actions = 0;

	for (const struct clause *clause = settings->clauses; clause < end; clause++)
		kept |= trace_config_trigger_bit(config, clause->serial);
	for (int i = 0; i < TRIGGERS_MAX; i++)
		if (!(kept >> i & 1))
			config->triggers[i].points = 0;
	for (const struct clause *clause = settings->clauses; clause < end; clause++) {
		if (has_hook && !clause->points)
			hook_actions |= clause->rule.entry_action | clause->rule.exit_action;
		else if (!trace_config_trigger_bit(config, clause->serial))
			config_add_trigger(config, clause);
	}
	for (int i = 0; i < TRIGGERS_MAX; i++)
		triggered |= config->triggers[i].points;
	config->triggered = triggered;
	config->hook_actions = hook_actions;
}

void trace_config_write(const struct trace_settings *settings, bool has_hook,
			struct trace_config *config)
{
	config_write_triggers(settings, has_hook, config);
	for (int point = 0; point < POINT_COUNT; point++) {
		unsigned destinations = settings->destinations[point];

		if (*settings->outputs[OUTPUT_MAIN].path &&
		    destinations & (TO_MINIMAL | TO_MAXIMAL))
			destinations |= TO_OUTPUT;
		if (*settings->outputs[OUTPUT_EXCEPTION].path && destinations & TO_EXCEPTION)
			destinations |= TO_EXCEPTION_OUTPUT;
		config->destinations[point] = destinations;
	}
	config->suspension = 2 * settings->suspension_serial + settings->is_suspended;
	config->thread_balance = settings->thread_balance;
	config->wanted = config->triggered | trace_settings_points(settings, UINT16_MAX);
}

void trace_config_clear(struct trace_config *config)
{
	config->wanted = config->triggered = config->hook_actions = 0;
	config->long_pause_ns = 0;
	memset(config->destinations, 0, sizeof(config->destinations));
}

bool trace_config_streams(const struct trace_config *config)
{
	for (int point = 0; point < POINT_COUNT; point++)
		if (config->destinations[point] & TO_STREAMS)
			return true;
	return false;
}
