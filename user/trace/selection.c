#include "trace/selection.h"

#include <string.h>

#include "base/alloc.h"

#define SEE_LIST "see 'jitscope trace list'"

/* OpenJ9's components that have a counterpart. Their numbers have none. */
static const struct {
	const char *theirs, *ours;
} aliases[] = {
	{ "j9mm", "gc" },   { "j9gc", "gc" },	   { "omrmm", "gc" },
	{ "j9jit", "jit" }, { "j9thr", "thread" }, { "j9bcu", "class" },
};

static const char *component_alias(struct span name)
{
	for (size_t i = 0; i < ARRAY_SIZE(aliases); i++)
		if (span_is(name, aliases[i].theirs))
			return aliases[i].ours;
	return NULL;
}

static bool parse_component(struct parser *parser, struct span name, uint32_t *ret)
{
	struct span rest = name;

	*ret = points_of_component(component_alias(name) ?: span_word(name).text);
	if (*ret)
		return true;
	if (span_take_prefix(&rest, "j9") || span_take_prefix(&rest, "omr"))
		return parser_fail(parser, name,
				   "the component '%s' is a part of OpenJ9's own VM; " SEE_LIST,
				   span_word(name).text);
	return parser_fail(parser, name, "unknown component '%s'; " SEE_LIST, span_word(name).text);
}

static bool parse_ids(struct parser *parser, struct span item, const char *dot, uint32_t *ret)
{
	struct span name = { item.at, dot - item.at },
		    first = { dot + 1, item.size - name.size - 1 };
	const char *dash = memchr(first.at, '-', first.size);
	struct span last =
		dash ? (struct span){ dash + 1, first.at + first.size - dash - 1 } : first;
	uint32_t component, low, high;

	first.size = dash ? (size_t)(dash - first.at) : first.size;
	if (component_alias(name))
		return parser_fail(parser, item,
				   "OpenJ9's tracepoint numbers mean nothing here; " SEE_LIST
				   " for those of %s",
				   component_alias(name));
	if (!parse_component(parser, name, &component) ||
	    !parser_number(parser, first, "a tracepoint id", 0, INT32_MAX, &low) ||
	    !parser_number(parser, last, "the end of a range", low, INT32_MAX, &high))
		return false;
	*ret = 0;
	point_foreach(point, component)
		if (point_number(point) >= low && point_number(point) <= high)
			*ret |= POINT_BIT(point);
	return *ret || parser_fail(parser, item, "there is no tracepoint %s; " SEE_LIST,
				   span_word(item).text);
}

static bool parse_qualifier(struct parser *parser, struct span word, bool is_negated, uint32_t *ret)
{
	struct span digit = word;

	if ((span_take_prefix(&digit, "level") || span_take_prefix(&digit, "l")) && digit.size &&
	    *digit.at >= '0' && *digit.at <= '9') {
		uint32_t level;

		if (!parser_number(parser, digit, "a level", 0, 9, &level))
			return false;
		*ret = is_negated ? ~points_up_to_level(level) : points_up_to_level(level);
		return true;
	}
	*ret = points_of_group(span_word(word).text);
	return *ret || span_is(word, "mem") ||
	       parser_fail(parser, word, "unknown group, type or level '%s'; " SEE_LIST,
			   span_word(word).text);
}

bool parse_points(struct parser *parser, struct span item, bool is_negated, uint32_t *ret)
{
	struct span name = item, list = { 0 }, part;
	bool is_qualified = span_split_call(item, &name, &list), is_ids = span_is(name, "tpnid");
	const char *dot = memchr(name.at, '.', name.size);
	uint32_t component = SELECTABLE_POINTS, some = 0;

	if (!item.size)
		return parser_fail(parser, item, "a component or a tracepoint id is missing");
	if (dot && !is_qualified)
		return parse_ids(parser, item, dot, ret);
	if (!(is_ids && is_qualified) && !parse_component(parser, name, &component))
		return false;
	*ret = is_qualified ? 0 : component;
	while (span_next(&list, &part)) {
		dot = memchr(part.at, '.', part.size);
		if (is_ids && !dot)
			return parser_fail(parser, part,
					   "tpnid takes ids such as gc.0 or thread.0-2");
		if (is_ids ? !parse_ids(parser, part, dot, &some)
			   : !parse_qualifier(parser, part, is_negated, &some))
			return false;
		*ret |= component & some;
	}
	return true;
}

/* Of each of these pairs a tracepoint has one, the later. */
static unsigned destinations_replaced(unsigned destinations)
{
	if (destinations & (TO_MINIMAL | TO_MAXIMAL))
		return TO_MINIMAL | TO_MAXIMAL;
	return destinations & TO_PRINT ? TO_PRINT | TO_INDENT : destinations;
}

static bool parse_list(struct parser *parser, struct span list, unsigned on, unsigned off)
{
	struct trace_settings *settings = parser->settings;
	bool is_negated = false;
	struct span item;

	if (list.size > 1 && list.at[1] == '{')
		is_negated = span_take_prefix(&list, "!");
	list = span_unbrace(list);
	while (span_next(&list, &item)) {
		uint32_t set = 0;

		is_negated |= span_take_prefix(&item, "!");
		if (is_negated && !on)
			return parser_fail(parser, item,
					   "none turns tracepoints off, and takes no '!'");
		if (!parse_points(parser, item, is_negated, &set))
			return false;
		settings->names_methods |= set && !(set & ~METHOD_POINTS) && on && !is_negated;
		point_foreach(point, set)
			settings->destinations[point] =
				(settings->destinations[point] & ~off) | (is_negated ? 0 : on);
	}
	return true;
}

bool parse_selection(struct parser *parser, struct span list, unsigned destinations)
{
	return parse_list(parser, list, destinations, destinations_replaced(destinations));
}

bool parse_none(struct parser *parser, struct span list)
{
	return parse_list(parser, list, 0, UINT16_MAX);
}
