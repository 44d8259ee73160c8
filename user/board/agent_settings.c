#include "board/agent_settings.h"

#include <string.h>

#include "base/text.h"

#define DEFAULT_ADDRESS "127.0.0.1:8888"

const char *agent_category_name(enum counter_topic topic)
{
	static const char *const names[TOPIC_COUNT] = {
		"Mono JIT",	 "Mono GC",  "Mono Metadata", "Mono Generics",	 "Mono Security",
		"Mono Remoting", "Mono EXC", "Mono Thread",   "Mono Threadpool", "Mono IO",
	};

	return names[topic];
}

/* Cuts the text at its next separator. Returns the part before, without blanks around it. */
static char *take_part(char **rest, const char *separator)
{
	char *part = strsep(rest, separator);

	if (!part)
		return NULL;
	text_trim_end(part);
	return part + strspn(part, " \t\r\n");
}

/* A name may hold a slash too. */
static char *parse_choice(char *text, struct agent_settings *settings)
{
	const char *category = take_part(&text, "/"), *name = take_part(&text, "");

	if (!name || !*name)
		return xasprintf("the counter '%s' must be written as Category/Name", category);
	for (enum counter_topic topic = 0; topic < TOPIC_COUNT; topic++) {
		if (strcasecmp(category, agent_category_name(topic)) == 0) {
			vec_push(&settings->choices, (struct agent_choice){ topic, xstrdup(name) });
			return NULL;
		}
	}
	return xasprintf("'%s' is no category, as 'Mono JIT' and 'Mono GC' are", category);
}

static char *parse_choices(char *list, struct agent_settings *settings)
{
	char *choice, *problem = NULL;

	while (!problem && (choice = take_part(&list, ";")))
		problem = *choice ? parse_choice(choice, settings) : NULL;
	if (!problem && !settings->choices.count)
		return xstrdup("counters= names no counter; leave it out for all");
	return problem;
}

static char *parse_address(const char *text, struct agent_settings *settings)
{
	const char *problem = endpoint_parse(text, &settings->address);

	if (!problem && !endpoint_port(&settings->address))
		problem = "nothing listens on port 0";
	return problem ? xasprintf("bad address '%s': %s", text, problem) : NULL;
}

static char *parse_setting(char *text, struct agent_settings *settings)
{
	const char *key = take_part(&text, "=");
	char *value = take_part(&text, "");

	if (value && strcasecmp(key, "address") == 0)
		return parse_address(value, settings);
	if (value && strcasecmp(key, "counters") == 0)
		return parse_choices(value, settings);
	if (!value || strcasecmp(key, "frequency") != 0)
		return xasprintf("'%s' is none of address=, frequency= and counters=", key);
	settings->hz = text_to_count(value, AGENT_HZ_MAX);
	if (settings->hz)
		return NULL;
	return xasprintf("frequency= takes a number from 1 to %d, not '%s'", AGENT_HZ_MAX, value);
}

char *agent_settings_parse(const char *text, struct agent_settings *settings)
{
	cleanup(freep) char *copy = xstrdup(text);
	char *rest = copy, *setting, *problem;

	agent_settings_deinit(settings);
	settings->hz = 1;
	problem = parse_address(DEFAULT_ADDRESS, settings);
	while (!problem && (setting = take_part(&rest, ",")))
		problem = *setting ? parse_setting(setting, settings) : NULL;
	return problem;
}

void agent_settings_deinit(struct agent_settings *settings)
{
	vec_foreach(choice, &settings->choices)
		free(choice->name);
	vec_deinit(&settings->choices);
	*settings = (struct agent_settings){ 0 };
}
