#include "trace/options.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/quantity.h"
#include "trace/clauses.h"
#include "trace/properties.h"
#include "trace/selection.h"

#define BUFFER_BYTES_MIN (2 << 10) /* the largest event fits */
#define BUFFER_BYTES_MAX (16 << 20)
#define OUTPUT_BYTES_MIN (64 << 10)
#define GENERATIONS_MAX 36
#define DEFAULT_PROPERTIES "IBMTRACE.properties"

const char trace_options_help[] =
	"Trace options, joined by commas; a value with commas goes in braces.\n"
	"\n"
	"Where tracepoints go. SPEC is [!]COMPONENT[{GROUP|TYPE|levelN}] or ids, as in gc,\n"
	"all{level3} or thread.0-1; 'jitscope trace list' has them all.\n"
	"  maximal=SPEC         to the kernel's wrapping buffers (default: all{level1})\n"
	"  minimal=SPEC         likewise, only the time, the thread and the id\n"
	"  exception=SPEC       to the reserved buffer (default: gc{gclogger})\n"
	"  print=SPEC           to stderr; iprint=SPEC indents methods\n"
	"  external=SPEC        to the event stream of --listen\n"
	"  count=SPEC           count them, and print the counts when the process ends\n"
	"  none[=SPEC]          nowhere\n"
	"  output={FILE[,SIZE[,GENERATIONS]]}   maximal and minimal to a file too; in FILE, %p is\n"
	"                       the pid, %d the date, %t the time and # the generation\n"
	"  exception.output={FILE[,SIZE]}       likewise, exception\n"
	"  buffers=SIZE[,dynamic|nodynamic]     of each thread (default 16k)\n"
	"\n"
	"Methods, for the component mt\n"
	"  methods={[!]CLASS.METHOD[()],...}    as in shop/*.load*; () adds the arguments\n"
	"  maxstringlength=N    of a string among them, 0 to 128 (default 32)\n"
	"\n"
	"Triggers act after DELAY hits, at most MATCH times; trigger=!CLAUSE takes one back.\n"
	"  trigger=method{CLASS.METHOD,ENTRY_ACTION[,EXIT_ACTION[,DELAY[,MATCH]]]}\n"
	"  trigger=tpnid{ID,ACTION[,DELAY[,MATCH]]}\n"
	"  trigger=group{GROUP,ACTION[,DELAY[,MATCH]]}\n"
	"  ACTION               jstacktrace, javadump, snap, coredump, sysdump, heapdump, sleep,\n"
	"                       suspend, resume, suspendthis, resumethis, abort, segv, assert\n"
	"  stackdepth=N         the most frames of a jstacktrace\n"
	"  stackcompressionlevel=N   1 shortens their names, and 2 leaves out their lines too\n"
	"  sleeptime=TIME       of sleep, as in 200ms (default 30s)\n"
	"  suspend, resume      tracing, and never threads\n"
	"  resumecount=N        trace a thread only after N resumethis actions\n"
	"  suspendcount=N       trace a thread only until N suspendthis actions\n"
	"\n"
	"  properties[=FILE]    read options, one a line (default " DEFAULT_PROPERTIES ")\n"
	"  what, help           print the settings; print this\n";

struct option;

/* `value.at` is NULL if there is no equals sign. */
typedef bool option_parser(struct parser *parser, const struct option *option, struct span name,
			   struct span value);

enum {
	NEEDS_VALUE = 1,
	TAKES_NO_VALUE = 2,
	ONLY_AT_START = 4,
};

struct option {
	const char *name;
	option_parser *parse;
	unsigned flags;
	unsigned number; /* for the parser to tell its options apart */
};

static bool parse_destination(struct parser *parser, const struct option *option,
			      struct span name __attribute__((unused)), struct span value)
{
	const char *everything = option->number == TO_EXCEPTION ? "all{exception}" : "all";

	if (!value.at)
		value = (struct span){ everything, strlen(everything) };
	return option->number ? parse_selection(parser, value, option->number)
			      : parse_none(parser, value);
}

static bool parse_buffers(struct parser *parser,
			  const struct option *option __attribute__((unused)),
			  struct span name __attribute__((unused)), struct span value)
{
	struct trace_settings *settings = parser->settings;
	struct span list = span_unbrace(value), item;

	while (span_next(&list, &item)) {
		size_t whole = item.size;

		if (span_take_suffix(&item, "nodynamic"))
			settings->is_dynamic = false;
		else if (span_take_suffix(&item, "dynamic"))
			settings->is_dynamic = true;
		if (whole && !item.size)
			continue;

		uint64_t bytes = size_parse(span_word(item).text);
		if (bytes < BUFFER_BYTES_MIN || bytes > BUFFER_BYTES_MAX)
			return parser_fail(parser, item,
					   "buffers takes a size from 2k to 16m, not '%s'",
					   span_word(item).text);
		settings->buffer_bytes = bytes;
	}
	return true;
}

static bool parse_output(struct parser *parser, const struct option *option,
			 struct span name __attribute__((unused)), struct span value)
{
	struct span list = span_unbrace(value), path, item;
	struct trace_output output = { .generations = 1 };

	span_next(&list, &path);
	if (!path.size || path.size >= PATH_MAX / 2)
		return parser_fail(parser, path, "%s needs the name of a file", option->name);
	memcpy(output.path, path.at, path.size);
	if (span_next(&list, &item)) {
		output.size = size_parse(span_word(item).text);
		if (output.size < OUTPUT_BYTES_MIN ||
		    isdigit((unsigned char)item.at[item.size - 1]))
			return parser_fail(parser, item,
					   "%s takes a size of 64k or more, such as 10m, not '%s'",
					   option->name, span_word(item).text);
	}
	if (span_next(&list, &item) && !parser_number(parser, item, "the count of generations", 2,
						      GENERATIONS_MAX, &output.generations))
		return false;
	if (output.generations > 1 && !strchr(output.path, '#'))
		return parser_fail(parser, path, "with generations, the file's name needs a #");
	if (span_next(&list, &item))
		return parser_fail(parser, item, "%s has a field too many", option->name);
	if (!strcmp(output.path, parser->settings->outputs[!option->number].path))
		return parser_fail(parser, path, "output and exception.output need a file each");
	parser->settings->outputs[option->number] = output;
	return true;
}

static bool parse_properties(struct parser *parser,
			     const struct option *option __attribute__((unused)), struct span name,
			     struct span value)
{
	struct span place = value.at ? span_unbrace(value) : name;
	cleanup(freep) char *path =
		value.at ? must_alloc(strndup(place.at, place.size)) : xstrdup(DEFAULT_PROPERTIES);
	cleanup(freep) char *text = NULL;
	struct parser inner = *parser;

	if (parser->file)
		return parser_fail(parser, name, "a properties file cannot name another");

	int err = properties_read(parser->dir_fd, path, &text);
	if (err)
		return parser_fail(parser, place, "cannot read %s: %s", path,
				   err == -EFBIG    ? "it is larger than the limit of 64 KiB"
				   : err == -EILSEQ ? "it is not text"
						    : strerror(-err));
	inner.file = path;
	for (char *rest = text, *line; (line = properties_next_line(&rest));) {
		inner.line_number++;
		if (line[strspn(line, " \t\f\v")] && !trace_options_parse(&inner, line))
			return false;
	}
	return true;
}

static bool parse_methods_or_triggers(struct parser *parser, const struct option *option,
				      struct span name __attribute__((unused)), struct span value)
{
	return option->number ? parse_triggers(parser, value) : parse_methods(parser, value);
}

enum plain_option {
	PLAIN_HELP,
	PLAIN_WHAT,
	PLAIN_SUSPEND,
	PLAIN_RESUME,
	PLAIN_STACK_DEPTH,
	PLAIN_COMPRESSION,
	PLAIN_STRING_LENGTH,
	PLAIN_SLEEP_TIME,
};

static bool parse_plain(struct parser *parser, const struct option *option,
			struct span name __attribute__((unused)), struct span value)
{
	struct trace_settings *settings = parser->settings;
	uint64_t ns;

	value = span_unbrace(value);
	switch (option->number) {
	case PLAIN_HELP:
		return settings->asks_help = true;
	case PLAIN_WHAT:
		return settings->asks_what = true;
	case PLAIN_SUSPEND:
	case PLAIN_RESUME:
		settings->is_suspended = option->number == PLAIN_SUSPEND;
		settings->suspension_serial = ++settings->serial;
		return true;
	case PLAIN_STACK_DEPTH:
		return parser_number(parser, value, option->name, 1, STACK_DEPTH_MAX,
				     &settings->stack_depth);
	case PLAIN_COMPRESSION:
		return parser_number(parser, value, option->name, 0, 2,
				     &settings->stack_compression);
	case PLAIN_STRING_LENGTH:
		return parser_number(parser, value, option->name, 0, 128, &settings->string_length);
	default:
		if (!duration_parse(span_word(value).text, NS_PER_MS, &ns) ||
		    ns / NS_PER_MS > INT32_MAX)
			return parser_fail(parser, value,
					   "sleeptime takes a time such as 200ms or 5s, not '%s'",
					   span_word(value).text);
		settings->sleep_ms = ns / NS_PER_MS;
		return true;
	}
}

/* A thread is traced while its balance is not negative. */
static bool parse_balance(struct parser *parser, const struct option *option, struct span name,
			  struct span value)
{
	struct trace_settings *settings = parser->settings;
	uint32_t count;

	if (settings->balance_option && settings->balance_option != option->name)
		return parser_fail(parser, name, "suspendcount and resumecount exclude each other");
	if (!parser_number(parser, span_unbrace(value), option->name, 0, INT32_MAX, &count))
		return false;
	settings->balance_option = option->name;
	settings->thread_balance = option->number ? -(int32_t)count : (int32_t)count - 1;
	return true;
}

static const struct option options[] = {
	{ "maximal", parse_destination, 0, TO_MAXIMAL },
	{ "minimal", parse_destination, 0, TO_MINIMAL },
	{ "exception", parse_destination, 0, TO_EXCEPTION },
	{ "print", parse_destination, 0, TO_PRINT },
	{ "iprint", parse_destination, 0, TO_PRINT | TO_INDENT },
	{ "external", parse_destination, 0, TO_EXTERNAL },
	{ "count", parse_destination, 0, TO_COUNT },
	{ "none", parse_destination, 0, 0 },
	{ "output", parse_output, NEEDS_VALUE | ONLY_AT_START, OUTPUT_MAIN },
	{ "exception.output", parse_output, NEEDS_VALUE | ONLY_AT_START, OUTPUT_EXCEPTION },
	{ "buffers", parse_buffers, NEEDS_VALUE | ONLY_AT_START, 0 },
	{ "methods", parse_methods_or_triggers, NEEDS_VALUE, false },
	{ "trigger", parse_methods_or_triggers, NEEDS_VALUE, true },
	{ "suspendcount", parse_balance, NEEDS_VALUE | ONLY_AT_START, false },
	{ "resumecount", parse_balance, NEEDS_VALUE | ONLY_AT_START, true },
	{ "properties", parse_properties, 0, 0 },
	{ "help", parse_plain, TAKES_NO_VALUE, PLAIN_HELP },
	{ "what", parse_plain, TAKES_NO_VALUE, PLAIN_WHAT },
	{ "suspend", parse_plain, TAKES_NO_VALUE, PLAIN_SUSPEND },
	{ "resume", parse_plain, TAKES_NO_VALUE, PLAIN_RESUME },
	{ "stackdepth", parse_plain, NEEDS_VALUE, PLAIN_STACK_DEPTH },
	{ "stackcompressionlevel", parse_plain, NEEDS_VALUE, PLAIN_COMPRESSION },
	{ "maxstringlength", parse_plain, NEEDS_VALUE | ONLY_AT_START, PLAIN_STRING_LENGTH },
	{ "sleeptime", parse_plain, NEEDS_VALUE | ONLY_AT_START, PLAIN_SLEEP_TIME },
};

/* OpenJ9's manual writes the further fields of some options without braces. */
static bool item_goes_on(const struct option *option, struct span item)
{
	if (option->parse == parse_buffers)
		return span_is(item, "dynamic") || span_is(item, "nodynamic");
	if (option->parse == parse_output)
		return item.size && isdigit((unsigned char)*item.at);
	return !strcmp(option->name, "trigger") && span_is_clause(item);
}

static bool option_apply(struct parser *parser, const struct option *option, struct span name,
			 struct span value)
{
	if (value.at ? !span_unbrace(value).size : option->flags & NEEDS_VALUE)
		return parser_fail(parser, value.at ? value : name, "%s needs a value",
				   option->name);
	if (value.at && option->flags & TAKES_NO_VALUE)
		return parser_fail(parser, value, "%s takes no value", option->name);
	if (parser->is_running && option->flags & ONLY_AT_START)
		return parser_fail(parser, name, "%s works only at the start", option->name);
	if (++parser->settings->option_count > TRACE_OPTIONS_MAX)
		return parser_fail(parser, name, "too many options; the limit is %d",
				   TRACE_OPTIONS_MAX);
	if (!option->parse(parser, option, name, value))
		return false;
	if (parser->expanded && option->parse != parse_properties) {
		bytes_add(parser->expanded, name.at,
			  value.at ? (size_t)(value.at + value.size - name.at) : name.size);
		bytes_add(parser->expanded, NULL, 1);
	}
	return true;
}

/* `list` is what follows the item, and loses what belongs to it. */
static bool parse_option(struct parser *parser, struct span item, struct span *list)
{
	const char *equals = memchr(item.at, '=', item.size), *end = item.at + item.size;
	struct span name = span_trim((struct span){ item.at, (equals ?: end) - item.at }), next;
	const struct option *option = options;

	if (!item.size)
		return parser_fail(parser, item, "an option is empty");
	while (option < options + ARRAY_SIZE(options) && !span_is(name, option->name))
		option++;
	if (option == options + ARRAY_SIZE(options))
		return parser_fail(parser, name, "unknown option '%s'; %s", span_word(name).text,
				   equals || item.at == parser->line
					   ? "see '--trace help'"
					   : "a value with commas goes in braces");
	for (struct span rest = *list; span_next(&rest, &next) && item_goes_on(option, next);) {
		end = next.at + next.size;
		*list = rest;
	}
	return option_apply(parser, option, name,
			    equals ? span_trim((struct span){ equals + 1, end - equals - 1 })
				   : (struct span){ 0 });
}

static bool check_braces(struct parser *parser, struct span span)
{
	const char *outermost = NULL;
	size_t depth = 0;

	for (const char *at = span.at; at < span.at + span.size; at++) {
		if (*at == '{' && !depth++)
			outermost = at;
		if (*at == '}' && !depth--)
			return parser_fail(parser, (struct span){ at, 1 },
					   "unmatched brace: this one closes nothing");
	}
	return !depth || parser_fail(parser, (struct span){ outermost, 1 },
				     "unmatched brace: this one is never closed");
}

bool trace_options_parse(struct parser *parser, const char *line)
{
	struct span list = span_trim((struct span){ line, strlen(line) }), item;

	parser->line = line;
	if (list.size > TRACE_TEXT_MAX)
		return parser_fail(parser, list, "the options are longer than the limit of 64 KiB");
	span_take_prefix(&list, "-Xtrace:");
	if (!check_braces(parser, list))
		return false;
	while (span_next(&list, &item))
		if (!parse_option(parser, item, &list))
			return false;
	return true;
}
