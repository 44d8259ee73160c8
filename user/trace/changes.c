#include "trace/changes.h"

#include <string.h>
#include <sys/param.h>

#include "trace/options.h"

#define CHANGES_MAX 64

void changes_init(const struct trace_settings *settings, struct changes *ret)
{
	*ret = (struct changes){ .base = *settings, .serial = settings->serial };
}

void changes_deinit(struct changes *changes)
{
	vec_foreach(change, &changes->list)
		bytes_deinit(&change->options);
	vec_deinit(&changes->list);
}

/* An option may fail now, as one does that takes back a trigger which has run out. */
static void change_apply(const struct change *change, struct trace_settings *settings)
{
	cleanup(trace_problem_deinit) struct trace_problem problem = { 0 };
	struct parser parser = { .settings = settings, .problem = &problem, .dir_fd = -1 };
	const char *options = (const char *)change->options.data;

	settings->serial = change->serial;
	for (size_t at = 0; at < change->options.size; at += strlen(options + at) + 1) {
		settings->option_count = 0;
		trace_options_parse(&parser, options + at);
	}
}

void changes_apply(const struct changes *changes, struct trace_settings *ret)
{
	*ret = changes->base;
	vec_foreach(change, &changes->list)
		change_apply(change, ret);
	ret->serial = changes->serial;
	ret->option_count = 0;
	ret->asks_help = ret->asks_what = false;
}

/* Takes over the change's options. */
static struct bytes changes_remove(struct changes *changes, struct change *change)
{
	struct bytes options = change->options;

	changes->list.count--;
	memmove(change, change + 1,
		(changes->list.items + changes->list.count - change) * sizeof(*change));
	return options;
}

static void changes_fold(struct changes *changes)
{
	while (changes->list.count && changes->list.items->end_ns == UINT64_MAX) {
		change_apply(changes->list.items, &changes->base);

		struct bytes options = changes_remove(changes, changes->list.items);
		bytes_deinit(&options);
	}
}

bool changes_add(struct changes *changes, struct parser *parser, const char *options,
		 const struct trace_rights *rights, uint64_t end_ns)
{
	struct change change = { .serial = changes->serial, .end_ns = end_ns };

	changes_apply(changes, parser->settings);
	parser->expanded = &change.options;
	parser->is_running = true;
	parser->has_hook = rights->has_hook;
	if (changes->list.count == CHANGES_MAX)
		parser->problem->message = xasprintf(
			"%d changes wait for one to run out, which is the limit", CHANGES_MAX);
	else if (trace_options_parse(parser, options))
		parser->problem->message = trace_settings_check(parser->settings, rights);
	parser->expanded = NULL;
	if (parser->problem->message) {
		bytes_deinit(&change.options);
		return false;
	}
	changes->serial = parser->settings->serial;
	vec_push(&changes->list, change);
	changes_fold(changes);
	return true;
}

uint64_t changes_next_end_ns(const struct changes *changes)
{
	uint64_t end_ns = UINT64_MAX;

	vec_foreach(change, &changes->list)
		end_ns = MIN(end_ns, change->end_ns);
	return end_ns;
}

char *changes_expire(struct changes *changes, uint64_t now_ns)
{
	vec_foreach(change, &changes->list) {
		if (change->end_ns > now_ns)
			continue;

		struct bytes options = changes_remove(changes, change);
		for (size_t i = 0; i + 1 < options.size; i++)
			options.data[i] = options.data[i] ?: ',';
		changes_fold(changes);
		return (char *)options.data ?: xstrdup("");
	}
	return NULL;
}
