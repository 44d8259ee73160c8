#include "trace/clauses.h"

#include <string.h>

#include "method_match.h"
#include "trace/selection.h"

#define CLAUSE_FIELDS 5

/* The last dot parts class and method, but for the dot of Mono's .ctor; or else a colon does. */
static size_t pattern_find_divide(struct span span)
{
	if (!span.at)
		return 0;

	const char *divide = memchr(span.at, ':', span.size) ?: memrchr(span.at, '.', span.size);

	if (divide && *divide == '.' && divide > span.at && divide[-1] == '.')
		divide--;
	return divide ? (size_t)(divide - span.at) : span.size;
}

static bool parse_pattern(struct parser *parser, struct span span, struct method_rule *rule)
{
	size_t divide = pattern_find_divide(span);
	struct span method = { span.at + divide, span.size - divide };

	if (!span_take_prefix(&method, "::") && !span_take_prefix(&method, ":") &&
	    !span_take_prefix(&method, "."))
		method = (struct span){ "*", 1 };
	if (!divide || !method.size)
		return parser_fail(parser, span,
				   "a method is named as in shop/Orders.load or shop/*");
	for (size_t i = 0; i < span.size; i++)
		if (strchr("(){}! ", span.at[i]))
			return parser_fail(
				parser, (struct span){ span.at + i, 1 },
				"'%c' has no place here: a method is chosen by its name, "
				"and not by its signature",
				span.at[i]);
	if (divide >= PATTERN_PART_SIZE || method.size >= PATTERN_PART_SIZE)
		return parser_fail(parser, span,
				   "a class or method has more than %d bytes; use a *",
				   PATTERN_PART_SIZE - 1);

	char name[PATTERN_PART_SIZE] = "";
	memcpy(rule->class_name, span.at, divide);
	class_name_to_slashes(rule->class_name);
	memcpy(name, method.at, method.size);
	snprintf(rule->method, sizeof(rule->method), "%s", method_name_in_rules(name));
	return true;
}

static bool parser_may_change_methods(struct parser *parser, struct span span, const char *what)
{
	return !parser->is_running || !parser->has_hook ||
	       parser_fail(parser, span,
			   "%s works only at the start here, since the hook library is loaded",
			   what);
}

bool parse_methods(struct parser *parser, struct span list)
{
	struct trace_settings *settings = parser->settings;
	struct span item;

	if (!parser_may_change_methods(parser, list, "methods="))
		return false;
	list = span_unbrace(list);
	while (span_next(&list, &item)) {
		struct method_rule rule = { .excludes = span_take_prefix(&item, "!"),
					    .wants_arguments = span_take_suffix(&item, "()") };

		if (!parse_pattern(parser, item, &rule))
			return false;
		if (settings->pattern_count == METHOD_PATTERNS_MAX)
			return parser_fail(parser, item,
					   "too many method patterns; the limit is %d",
					   METHOD_PATTERNS_MAX);
		settings->patterns[settings->pattern_count++] = rule;
	}
	return true;
}

static bool parse_action(struct parser *parser, struct span name, __u16 *ret)
{
	*ret = action_find(span_word(name).text);
	if (*ret || !name.size)
		return true;
	if (span_is(name, "ceedump"))
		return parser_fail(parser, name, "the action ceedump exists only on z/OS");
	return parser_fail(parser, name, "unknown action '%s'; see '--trace help'",
			   span_word(name).text);
}

static bool parse_subject(struct parser *parser, struct span kind, struct span subject,
			  struct clause *clause)
{
	bool is_group = span_is(kind, "group");

	if (span_is(kind, "method"))
		return parser_may_change_methods(parser, kind, "a method trigger") &&
		       parse_pattern(parser, subject, &clause->rule);
	snprintf(clause->subject, sizeof(clause->subject), "%s{%.*s", is_group ? "group" : "tpnid",
		 (int)subject.size, subject.at);
	if (!is_group)
		return parse_points(parser, subject, false, &clause->points) &&
		       (clause->points || parser_fail(parser, subject, "that is no tracepoint"));
	clause->points = points_of_group(span_word(subject).text);
	return clause->points ||
	       parser_fail(parser, subject, "unknown group '%s'; see 'jitscope trace list'",
			   span_word(subject).text);
}

/* `fields` are those after the actions. As in OpenJ9, a match count of -1 is no limit. */
static bool parse_counts(struct parser *parser, const struct span *fields, struct method_rule *rule)
{
	rule->matches = MATCHES_ALL;
	return (!fields[0].size ||
		parser_number(parser, fields[0], "the delay count", 0, INT32_MAX, &rule->delay)) &&
	       (!fields[1].size || span_is(fields[1], "-1") ||
		parser_number(parser, fields[1], "the match count", 0, INT32_MAX, &rule->matches));
}

/* What the clause leaves out matches anything. */
static bool clause_covers(const struct clause *clause, const struct clause *other)
{
	const struct method_rule *rule = &clause->rule, *its = &other->rule;

	return clause->points == other->points && !strcmp(rule->class_name, its->class_name) &&
	       !strcmp(rule->method, its->method) &&
	       (!rule->entry_action || rule->entry_action == its->entry_action) &&
	       (!rule->exit_action || rule->exit_action == its->exit_action) &&
	       (!rule->delay || rule->delay == its->delay) &&
	       (rule->matches == MATCHES_ALL || rule->matches == its->matches);
}

static bool clause_take_back(struct parser *parser, struct span span, const struct clause *clause)
{
	struct trace_settings *settings = parser->settings;
	size_t count = settings->clause_count;

	settings->clause_count = 0;
	for (size_t i = 0; i < count; i++)
		if (!clause_covers(clause, &settings->clauses[i]))
			settings->clauses[settings->clause_count++] = settings->clauses[i];
	return settings->clause_count < count ||
	       parser_fail(parser, span, "there is no such trigger to take back");
}

static bool clause_add(struct parser *parser, struct span span, struct span action,
		       struct clause *clause)
{
	struct trace_settings *settings = parser->settings;
	const struct method_rule *rule = &clause->rule;

	if (!rule->entry_action && !rule->exit_action)
		return parser_fail(parser, span, "this trigger has no action");
	if (clause->points && rule->entry_action == ACTION_SLEEP)
		return parser_fail(parser, action,
				   "the action sleep works only in a method trigger, whose hook "
				   "library can hold a thread");
	if (clause->points && !(clause->points & ~PROCESS_POINTS) &&
	    rule->entry_action & (ACTION_JSTACKTRACE | ACTIONS_OF_THREAD))
		return parser_fail(parser, action,
				   "the action %s cannot work here: these events do not happen "
				   "on their thread's own stack",
				   action_name(rule->entry_action));
	if (settings->clause_count == TRIGGERS_MAX)
		return parser_fail(parser, span, "too many triggers; the limit is %d",
				   TRIGGERS_MAX);
	clause->serial = ++settings->serial;
	settings->clauses[settings->clause_count++] = *clause;
	return true;
}

bool span_is_clause(struct span span)
{
	struct span kind, inner;

	span_take_prefix(&span, "!");
	return span_split_call(span, &kind, &inner) &&
	       (span_is(kind, "method") || span_is(kind, "tpnid") || span_is(kind, "group"));
}

static bool parse_clause(struct parser *parser, struct span span)
{
	struct span call = span, kind, inner, field, fields[CLAUSE_FIELDS] = { 0 };
	bool is_negated = span_take_prefix(&call, "!");
	struct clause clause = { 0 };

	if (!span_is_clause(span) || !span_split_call(call, &kind, &inner))
		return parser_fail(parser, span,
				   "a trigger is method{...}, tpnid{...} or group{...}");

	size_t actions = span_is(kind, "method") ? 2 : 1;
	for (size_t i = 0; span_next(&inner, &field); i++) {
		if (i == actions + 3)
			return parser_fail(parser, field, "this trigger has a field too many");
		fields[i] = field;
	}
	if (!parse_subject(parser, kind, fields[0], &clause) ||
	    (fields[1].at && !parse_action(parser, fields[1], &clause.rule.entry_action)) ||
	    (actions == 2 && fields[2].at &&
	     !parse_action(parser, fields[2], &clause.rule.exit_action)) ||
	    !parse_counts(parser, fields + 1 + actions, &clause.rule))
		return false;
	return is_negated ? clause_take_back(parser, span, &clause)
			  : clause_add(parser, span, fields[1], &clause);
}

bool parse_triggers(struct parser *parser, struct span list)
{
	struct span item;

	list = span_unbrace(list);
	while (span_next(&list, &item))
		if (!parse_clause(parser, item))
			return false;
	return true;
}
