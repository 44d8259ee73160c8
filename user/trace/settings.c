#include "trace/settings.h"

#include <string.h>

#include "base/alloc.h"
#include "base/redaction.h"

#define BUFFER_BYTES_DEFAULT (16 << 10)
#define ACTIONS_THAT_TOUCH (ACTIONS_THAT_KILL | ACTION_COREDUMP | ACTION_HEAPDUMP)
#define ACTIONS_THAT_STORE (ACTION_SNAP | ACTION_COREDUMP | ACTION_HEAPDUMP | ACTION_ASSERT)

static const struct {
	const char *name;
	enum trace_action action;
} actions[] = {
	{ "jstacktrace", ACTION_JSTACKTRACE },
	{ "javadump", ACTION_JAVADUMP },
	{ "snap", ACTION_SNAP },
	{ "coredump", ACTION_COREDUMP },
	{ "sysdump", ACTION_COREDUMP },
	{ "heapdump", ACTION_HEAPDUMP },
	{ "sleep", ACTION_SLEEP },
	{ "suspend", ACTION_SUSPEND },
	{ "resume", ACTION_RESUME },
	{ "suspendthis", ACTION_SUSPEND_THIS },
	{ "resumethis", ACTION_RESUME_THIS },
	{ "abort", ACTION_ABORT },
	{ "segv", ACTION_SEGV },
	{ "assert", ACTION_ASSERT },
};

const char *action_name(unsigned action)
{
	for (size_t i = 0; i < ARRAY_SIZE(actions); i++)
		if (action & actions[i].action)
			return actions[i].name;
	return "";
}

unsigned action_find(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(actions); i++)
		if (!strcasecmp(name, actions[i].name))
			return actions[i].action;
	return 0;
}

void trace_settings_init(struct trace_settings *ret)
{
	*ret = (struct trace_settings){ .buffer_bytes = BUFFER_BYTES_DEFAULT,
					.is_dynamic = true,
					.stack_depth = STACK_DEPTH_MAX,
					.sleep_ms = 30000,
					.string_length = 32 };
	point_foreach(point, points_up_to_level(1))
		ret->destinations[point] = TO_MAXIMAL;
	ret->destinations[POINT_GC] |= TO_EXCEPTION;
}

size_t trace_settings_rules(const struct trace_settings *settings,
			    struct method_rule rules[METHOD_RULES_MAX])
{
	size_t count = settings->pattern_count;

	memcpy(rules, settings->patterns, count * sizeof(*rules));
	for (size_t i = 0; i < settings->clause_count; i++)
		if (!settings->clauses[i].points)
			rules[count++] = settings->clauses[i].rule;
	return count;
}

unsigned trace_settings_actions(const struct trace_settings *settings)
{
	unsigned all = 0;

	for (size_t i = 0; i < settings->clause_count; i++)
		all |= settings->clauses[i].rule.entry_action |
		       settings->clauses[i].rule.exit_action;
	return all;
}

uint32_t trace_settings_points(const struct trace_settings *settings, unsigned destinations)
{
	uint32_t set = 0;

	point_foreach(point, SELECTABLE_POINTS)
		if (settings->destinations[point] & destinations)
			set |= POINT_BIT(point);
	return set;
}

static char *check_without_hook(const struct trace_settings *settings)
{
	static const char reason[] =
		"the hook library, which only 'jitscope run' can load, at the start";

	if (trace_settings_actions(settings) & ACTION_SLEEP)
		return xasprintf("the action sleep needs %s", reason);
	for (size_t i = 0; i < settings->clause_count; i++)
		if (settings->clauses[i].rule.exit_action)
			return xasprintf("the action %s at a method's exit needs %s",
					 action_name(settings->clauses[i].rule.exit_action),
					 reason);
	return NULL;
}

static const char *first_that_stores(const struct trace_settings *settings)
{
	unsigned storing = trace_settings_actions(settings) & ACTIONS_THAT_STORE;

	if (*settings->outputs[OUTPUT_MAIN].path)
		return "output=";
	if (*settings->outputs[OUTPUT_EXCEPTION].path)
		return "exception.output=";
	if (trace_settings_points(settings, TO_EXTERNAL))
		return "external=";
	return storing ? action_name(storing) : NULL;
}

static const char *first_unredacted(const struct trace_settings *settings, unsigned redaction)
{
	cleanup(freep) struct method_rule *rules = xzalloc(METHOD_RULES_MAX * sizeof(*rules));
	unsigned whole = ACTION_COREDUMP | ACTION_HEAPDUMP |
			 (redaction & REDACT_NAMES ? ACTION_JSTACKTRACE : 0);

	if (redaction && trace_settings_actions(settings) & whole)
		return action_name(trace_settings_actions(settings) & whole);
	return redaction & REDACT_NAMES && trace_settings_rules(settings, rules) ? "tracing methods"
										 : NULL;
}

char *trace_settings_check(const struct trace_settings *settings, const struct trace_rights *rights)
{
	unsigned used = trace_settings_actions(settings);
	char *problem = rights->has_hook ? NULL : check_without_hook(settings);

	if (problem)
		return problem;
	if (used & ACTION_HEAPDUMP && rights->lacks_heap_dump)
		return xasprintf("the action heapdump cannot work, since %s offers no heap dump",
				 rights->lacks_heap_dump);
	if (used & ACTIONS_THAT_TOUCH && !rights->may_touch)
		return xasprintf("the action %s touches the process, so the watcher needs "
				 "--allow-actions",
				 action_name(used & ACTIONS_THAT_TOUCH));
	if (rights->is_private && first_that_stores(settings))
		return xasprintf("%s gives out names, which --private forbids",
				 first_that_stores(settings));
	if (first_unredacted(settings, rights->redaction))
		return xasprintf("%s gives out what --redact keeps back",
				 first_unredacted(settings, rights->redaction));
	if (trace_settings_points(settings, TO_EXTERNAL) && !rights->has_listener)
		return xstrdup("external= goes to the event stream, so the watcher needs --listen");
	return NULL;
}

const char *trace_settings_hint(const struct trace_settings *settings)
{
	uint32_t used = trace_settings_points(settings, UINT16_MAX);

	for (size_t i = 0; i < settings->clause_count; i++)
		used |= settings->clauses[i].points;
	if (settings->pattern_count && !(used & METHOD_POINTS))
		return "methods= only selects; to see the calls, add print=mt or maximal=mt";
	if (!settings->pattern_count && used & METHOD_POINTS && settings->names_methods)
		return "mt has no events until methods= selects some";
	return NULL;
}
