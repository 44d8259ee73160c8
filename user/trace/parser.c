#include "trace/parser.h"

#include <ctype.h>
#include <stdarg.h>
#include <string.h>
#include <sys/param.h>
#include <uniwidth.h>

#include "base/alloc.h"
#include "base/log.h"
#include "base/text.h"

#define CONTEXT_BYTES 50

void trace_problem_deinit(struct trace_problem *problem)
{
	free(problem->message);
	free(problem->place);
	*problem = (struct trace_problem){ 0 };
}

void trace_problem_print(const struct trace_problem *problem, const char *origin)
{
	log_line("%s: %s", origin, problem->message);
	if (problem->place)
		fputs(problem->place, stderr);
}

static char *excerpt_new(const char *start, size_t size)
{
	cleanup(freep) char *raw = must_alloc(strndup(start, size));

	return text_for_terminal(raw);
}

static char *place_new(const char *line, struct span span)
{
	size_t offset = span.at - line, skipped = offset - MIN(offset, CONTEXT_BYTES);
	cleanup(freep) char *before = excerpt_new(line + skipped, offset - skipped);
	cleanup(freep) char *after = excerpt_new(span.at, CONTEXT_BYTES);
	const char *lead = skipped ? "  ..." : "  ";

	return xasprintf("%s%s%s%s\n%*s^\n", lead, before, after,
			 strlen(span.at) > CONTEXT_BYTES ? "..." : "",
			 (int)strlen(lead) + u8_strwidth((const uint8_t *)before, "UTF-8"), "");
}

bool parser_fail(struct parser *parser, struct span span, const char *format, ...)
{
	char message[1024];
	va_list args;

	va_start(args, format);
	vsnprintf(message, sizeof(message), format, args);
	va_end(args);
	trace_problem_deinit(parser->problem);
	parser->problem->message = parser->file ? xasprintf("%s, line %u: %s", parser->file,
							    parser->line_number, message)
						: xstrdup(message);
	parser->problem->place = place_new(parser->line, span);
	return false;
}

struct span span_trim(struct span span)
{
	while (span.size && isspace((unsigned char)*span.at))
		span = (struct span){ span.at + 1, span.size - 1 };
	while (span.size && isspace((unsigned char)span.at[span.size - 1]))
		span.size--;
	return span;
}

bool span_is(struct span span, const char *word)
{
	return span.size == strlen(word) && !strncasecmp(span.at, word, span.size);
}

bool span_take_prefix(struct span *span, const char *prefix)
{
	size_t size = strlen(prefix);

	if (span->size < size || !span_is((struct span){ span->at, size }, prefix))
		return false;
	*span = span_trim((struct span){ span->at + size, span->size - size });
	return true;
}

bool span_take_suffix(struct span *span, const char *suffix)
{
	size_t size = strlen(suffix);

	if (span->size < size ||
	    !span_is((struct span){ span->at + span->size - size, size }, suffix))
		return false;
	*span = span_trim((struct span){ span->at, span->size - size });
	return true;
}

/* The offset of the first `wanted` that is outside braces, or that closes them; else the size. */
static size_t span_find(struct span span, char wanted)
{
	size_t at = 0;

	for (int depth = 0; at < span.size; at++) {
		depth += (span.at[at] == '{') - (span.at[at] == '}');
		if (span.at[at] == wanted && !depth)
			break;
	}
	return at;
}

struct span span_unbrace(struct span span)
{
	if (!span.size || *span.at != '{' || span_find(span, '}') != span.size - 1)
		return span;
	return span_trim((struct span){ span.at + 1, span.size - 2 });
}

bool span_next(struct span *list, struct span *ret)
{
	if (!list->at)
		return false;

	size_t size = span_find(*list, ',');
	*ret = span_trim((struct span){ list->at, size });
	*list = size < list->size ? (struct span){ list->at + size + 1, list->size - size - 1 }
				  : (struct span){ 0 };
	return true;
}

bool span_split_call(struct span span, struct span *ret_name, struct span *ret_inner)
{
	bool is_round = span.size && span.at[span.size - 1] == ')';
	const char *open = memchr(span.at, is_round ? '(' : '{', span.size);
	struct span rest = { open, open ? span.size - (open - span.at) : 0 };

	if (!open || (!is_round && span_find(rest, '}') != rest.size - 1))
		return false;
	*ret_name = span_trim((struct span){ span.at, open - span.at });
	*ret_inner = span_trim((struct span){ open + 1, rest.size - 2 });
	return true;
}

struct word span_word(struct span span)
{
	struct word word;
	int room = sizeof(word.text) - sizeof("...");

	snprintf(word.text, sizeof(word.text), "%.*s%s", (int)MIN(span.size, (size_t)room), span.at,
		 span.size > (size_t)room ? "..." : "");
	return word;
}

bool parser_number(struct parser *parser, struct span span, const char *what, uint32_t min,
		   uint32_t max, uint32_t *ret)
{
	struct word word = span_word(span);
	unsigned long long number = strtoull(word.text, NULL, 10);

	if (!span.size || word.text[strspn(word.text, "0123456789")] || number < min ||
	    number > max)
		return parser_fail(parser, span, "%s takes a number from %u to %u, not '%s'", what,
				   min, max, word.text);
	*ret = number;
	return true;
}
