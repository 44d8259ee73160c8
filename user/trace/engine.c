#include "trace/engine.h"

#include <errno.h>
#include <string.h>
#include <sys/eventfd.h>
#include <utlist.h>

#include "base/clock.h"
#include "base/lock.h"
#include "base/log.h"
#include "trace/bpf_config.h"
#include "trace/what.h"

#define FOLLOW_WAIT_NS (5 * NS_PER_S)

const char *stream_name(enum trace_stream stream)
{
	static const char *const names[STREAM_COUNT] = { "print", "external", "output",
							 "exception.output" };

	return names[stream];
}

static struct seen_rule *engine_see_rule(struct engine *engine, const struct method_rule *rule)
{
	cleanup(freep) char *pattern = method_rule_text(rule);
	cleanup(freep) char *text = xasprintf(
		rule->entry_action || rule->exit_action ? "trigger=method{%s}" : "methods=%s",
		pattern);

	vec_foreach(seen, &engine->rules)
		if (!strcmp(seen->text, text))
			return seen;
	vec_push(&engine->rules, (struct seen_rule){ take_ptr(text), false });
	return &engine->rules.items[engine->rules.count - 1];
}

/* Marks those of the rules that have a bit in `matched`. */
static void engine_see_rules(struct engine *engine, uint64_t matched)
{
	cleanup(freep) struct method_rule *rules = xzalloc(METHOD_RULES_MAX * sizeof(*rules));
	size_t count = trace_settings_rules(&engine->settings, rules);

	for (size_t i = 0; i < count; i++)
		engine_see_rule(engine, &rules[i])->has_matched |= matched >> i & 1;
}

static uint64_t engine_needs(const struct engine *engine)
{
	return kernel_trace_config(engine->kernel)->wanted |
	       (engine->options.needs_pauses || engine->options.long_pause_ns ? NEED_PAUSES : 0);
}

/* Call it with the lock. */
static void engine_publish(struct engine *engine)
{
	struct trace_config *config = kernel_trace_config(engine->kernel);
	bool had_pauses = engine_needs(engine) & (PAUSE_POINTS | NEED_PAUSES);

	trace_config_write(&engine->settings, engine->options.hook, config);
	if (!had_pauses)
		config->pauses_since_ns = clock_now_ns();
	engine_see_rules(engine, 0);
	engine->is_streaming = trace_config_streams(config);
	if (trace_settings_points(&engine->settings, TO_EXTERNAL))
		feed_mark_used(engine->feed);

	int err = kernel_follow_renames(engine->kernel,
					config->wanted & POINT_BIT(POINT_THREAD_NAME));
	if (err)
		log_errno(err, "the names of threads cannot be traced");
	engine->generation++;
	eventfd_write(engine->changed_fd, 1);
}

static int engine_open_outputs(struct engine *engine)
{
	cleanup(freep) char *options = trace_settings_text(&engine->settings, ",");
	const struct trace_output *outputs = engine->settings.outputs;
	int err = 0;

	for (int i = 0; i < OUTPUT_KINDS; i++)
		if (*outputs[i].path)
			err = err ?: output_check(&outputs[i]);
	for (int i = 0; i < OUTPUT_KINDS; i++)
		if (*outputs[i].path && !output_is_per_process(&outputs[i]))
			err = err ?: writer_open(&outputs[i], 0, options, &engine->writers[i]);
	return err;
}

static int engine_attach_hook(struct engine *engine)
{
	const struct hook_folder *hook = engine->options.hook;

	if (!hook)
		return 0;
	engine->hook_link = kernel_attach_hook(engine->kernel, hook->library_fd, hook->site_offset);
	return engine->hook_link < 0 ? log_errno(engine->hook_link, "cannot probe the hook library")
				     : 0;
}

int engine_new(const struct engine_options *options, struct kernel *kernel, int changed_fd,
	       struct engine **ret)
{
	cleanup(engine_freep) struct engine *engine = xzalloc(sizeof(*engine));
	struct trace_config *config = kernel_trace_config(kernel);

	engine->options = *options;
	engine->kernel = kernel;
	engine->changed_fd = changed_fd;
	engine->feed = feed_new();
	engine->hook_link = -1;
	pthread_mutex_init(&engine->lock, NULL);
	pthread_mutex_init(&engine->writers_lock, NULL);
	pthread_cond_init(&engine->followed, NULL);
	if (options->settings)
		engine->settings = *options->settings;
	changes_init(&engine->settings, &engine->changes);

	int err = engine_attach_hook(engine) ?: engine_open_outputs(engine);
	if (err)
		return err;
	config->long_pause_ns = options->long_pause_ns;
	config->cooldown_ns = options->cooldown_ns;
	engine_publish(engine);
	*ret = take_ptr(engine);
	return 0;
}

static void engine_close_outputs(struct engine *engine)
{
	lock_scope(&engine->writers_lock);
	for (int i = 0; i < OUTPUT_KINDS; i++) {
		struct stream_totals *totals = &engine->totals[STREAM_OUTPUT + i];
		uint64_t unwritten = 0;

		if (writer_close(take_ptr(engine->writers[i]), &unwritten))
			engine->has_failed = true;
		totals->delivered -= unwritten;
		totals->lost += unwritten;
	}
}

void engine_free(struct engine *engine)
{
	if (!engine)
		return;
	engine_close_outputs(engine);
	closep(&engine->hook_link);
	vec_foreach(rule, &engine->rules)
		free(rule->text);
	vec_deinit(&engine->rules);
	changes_deinit(&engine->changes);
	feed_free(engine->feed);
	free(engine);
}

void engine_stop(struct engine *engine)
{
	lock_scope(&engine->lock);
	trace_config_clear(kernel_trace_config(engine->kernel));
}

static void engine_tell_of_methods(struct engine *engine)
{
	struct hook_news news = kernel_hook_news(engine->kernel);
	const struct hook_folder *hook = engine->options.hook;

	if (hook && !news.loads)
		return log_line(
			"no method was traced, since no runtime loaded the hook library; it "
			"needs a JVM or the mono program, the environment, and a way to %s. "
			"For .NET, run it as 'dotnet APP.dll', or use 'jitscope watch'",
			hook->path);
	if (hook)
		engine_see_rules(engine, news.matched);
	if (news.untraceable)
		log_line("%ju of the methods that matched are native, and were not traced",
			 (uintmax_t)news.untraceable);
	vec_foreach(rule, &engine->rules)
		if (!rule->has_matched)
			log_line("%s matched no method that was %s", rule->text,
				 hook ? "loaded; on Mono, that was compiled" : "compiled");
}

void engine_finish(struct engine *engine)
{
	engine_close_outputs(engine);
	feed_await_subscribers(engine->feed);

	lock_scope(&engine->lock);
	for (enum trace_stream i = 0; i < STREAM_COUNT; i++)
		if (engine->totals[i].produced)
			log_line("%s: %ju events produced, %ju delivered, %ju lost", stream_name(i),
				 (uintmax_t)engine->totals[i].produced,
				 (uintmax_t)engine->totals[i].delivered,
				 (uintmax_t)engine->totals[i].lost);
	engine_tell_of_methods(engine);
}

static bool engine_is_followed(const struct engine *engine)
{
	for (const struct engine_member *member = engine->members; member; member = member->next)
		if (member->generation != engine->generation)
			return false;
	return true;
}

bool engine_change(struct engine *engine, struct parser *parser, const char *options,
		   uint64_t end_ns)
{
	struct timespec deadline = clock_monotonic_at(clock_now_ns() + FOLLOW_WAIT_NS);

	lock_scope(&engine->lock);
	if (!changes_add(&engine->changes, parser, options, &engine->options.rights, end_ns))
		return false;
	engine->settings = *parser->settings;
	engine_publish(engine);
	while (!engine_is_followed(engine) &&
	       !pthread_cond_clockwait(&engine->followed, &engine->lock, CLOCK_MONOTONIC,
				       &deadline))
		;
	return true;
}

uint64_t engine_expire(struct engine *engine)
{
	lock_scope(&engine->lock);
	for (char *options; (options = changes_expire(&engine->changes, clock_now_ns()));
	     free(options)) {
		changes_apply(&engine->changes, &engine->settings);
		engine_publish(engine);
		log_line("trace: '%s' has run out, and is taken back", options);
	}
	return changes_next_end_ns(&engine->changes);
}

char *engine_describe(struct engine *engine, const char *separator)
{
	lock_scope(&engine->lock);
	return trace_settings_text(&engine->settings, separator);
}

void engine_join(struct engine *engine, struct engine_member *member)
{
	lock_scope(&engine->lock);
	DL_APPEND(engine->members, member);
}

void engine_leave(struct engine *engine, struct engine_member *member,
		  const struct stream_totals totals[STREAM_COUNT])
{
	lock_scope(&engine->lock);
	DL_DELETE(engine->members, member);
	free(take_ptr(member->source.description));
	for (int i = 0; i < STREAM_COUNT; i++) {
		engine->totals[i].produced += totals[i].produced;
		engine->totals[i].delivered += totals[i].delivered;
		engine->totals[i].lost += totals[i].lost;
	}
	pthread_cond_broadcast(&engine->followed);
}

void engine_set_description(struct engine *engine, struct engine_member *member, char *description)
{
	lock_scope(&engine->lock);
	free(member->source.description);
	member->source.description = description;
	member->source.version++;
}

static void view_take_rules(struct engine_view *view, const struct engine *engine)
{
	const struct trace_settings *settings = &engine->settings;
	cleanup(freep) struct method_rule *rules = xzalloc(METHOD_RULES_MAX * sizeof(*rules));
	size_t next = settings->pattern_count;

	view->rule_count = trace_settings_rules(settings, rules);
	view->rules = view->rule_count ? xmemdup(rules, view->rule_count * sizeof(*rules)) : NULL;
	for (size_t i = 0; i < settings->clause_count; i++)
		if (!settings->clauses[i].points)
			view->rule_triggers[next++] = trace_config_trigger_bit(
				kernel_trace_config(engine->kernel), settings->clauses[i].serial);
}

bool engine_update_view(struct engine *engine, struct engine_view *view)
{
	if (view->generation == engine->generation)
		return false;
	engine_view_deinit(view);

	lock_scope(&engine->lock);
	*view = (struct engine_view){
		.generation = engine->generation,
		.needs = engine_needs(engine),
		.named_points = trace_settings_points(&engine->settings, TO_STREAMS | TO_COUNT) |
				kernel_trace_config(engine->kernel)->triggered,
		.stack_depth = engine->settings.stack_depth,
		.stack_compression = engine->settings.stack_compression,
	};
	if (!engine->options.hook && view->needs & POINT_BIT(POINT_METHOD_ENTRY))
		view_take_rules(view, engine);
	return true;
}

void engine_view_deinit(struct engine_view *view)
{
	free(take_ptr(view->rules));
}

void engine_note_followed(struct engine *engine, struct engine_member *member, unsigned generation)
{
	lock_scope(&engine->lock);
	member->generation = generation;
	pthread_cond_broadcast(&engine->followed);
}

void engine_note_match(struct engine *engine, const struct method_rule *rule)
{
	lock_scope(&engine->lock);
	engine_see_rule(engine, rule)->has_matched = true;
}
