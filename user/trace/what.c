#include "trace/what.h"

#include <string.h>

#include "base/alloc.h"

struct printer {
	FILE *out;
	const char *separator;
};

char *method_rule_text(const struct method_rule *rule)
{
	/* After a dot, the first part of IDisposable.Dispose would pass for the class's. */
	bool needs_colons = strpbrk(rule->method + (*rule->method == '.'), ".:");

	return xasprintf("%s%s%s%s%s", rule->excludes ? "!" : "", rule->class_name,
			 needs_colons ? "::" : ".", rule->method,
			 rule->wants_arguments ? "()" : "");
}

static void print_points(struct printer *printer, const char *option, uint32_t set)
{
	const char *comma = "";

	if (!set)
		return;
	fprintf(printer->out, "%s%s={", printer->separator, option);
	for (enum tracepoint point = 0; point < POINT_COUNT; point++) {
		if (!(set & POINT_BIT(point)))
			continue;

		const char *id = points[point].id;
		cleanup(freep) char *component = must_alloc(strndup(id, strcspn(id, ".")));
		uint32_t whole = points_of_component(component);

		fprintf(printer->out, "%s%s", comma, whole & ~set ? id : component);
		set &= whole & ~set ? UINT32_MAX : ~whole;
		comma = ",";
	}
	fputc('}', printer->out);
}

static void print_destinations(struct printer *printer, const struct trace_settings *settings)
{
	uint32_t indented = trace_settings_points(settings, TO_INDENT);

	print_points(printer, "maximal", trace_settings_points(settings, TO_MAXIMAL));
	print_points(printer, "minimal", trace_settings_points(settings, TO_MINIMAL));
	print_points(printer, "exception", trace_settings_points(settings, TO_EXCEPTION));
	print_points(printer, "print", trace_settings_points(settings, TO_PRINT) & ~indented);
	print_points(printer, "iprint", indented);
	print_points(printer, "external", trace_settings_points(settings, TO_EXTERNAL));
	print_points(printer, "count", trace_settings_points(settings, TO_COUNT));
}

static void print_clause(struct printer *printer, const struct clause *clause)
{
	const struct method_rule *rule = &clause->rule;
	cleanup(freep) char *pattern = method_rule_text(rule);

	fprintf(printer->out, "%strigger=%s%s,%s", printer->separator,
		clause->points ? clause->subject : "method{", clause->points ? "" : pattern,
		action_name(rule->entry_action));
	if (!clause->points && (rule->exit_action || rule->delay || rule->matches != MATCHES_ALL))
		fprintf(printer->out, ",%s", action_name(rule->exit_action));
	if (rule->delay || rule->matches != MATCHES_ALL)
		fprintf(printer->out, ",%u", rule->delay);
	if (rule->matches != MATCHES_ALL)
		fprintf(printer->out, ",%u", rule->matches);
	fputc('}', printer->out);
}

static void print_size(FILE *out, uint64_t bytes)
{
	int unit = bytes % (1 << 10) ? 0 : bytes % (1 << 20) ? 1 : 2;

	fprintf(out, "%ju%.*s", (uintmax_t)bytes >> 10 * unit, !!unit, unit == 1 ? "k" : "m");
}

static void print_output(struct printer *printer, const char *option,
			 const struct trace_output *output)
{
	if (!*output->path)
		return;
	fprintf(printer->out, "%s%s={%s%s", printer->separator, option, output->path,
		output->size ? "," : "");
	if (output->size)
		print_size(printer->out, output->size);
	if (output->generations > 1)
		fprintf(printer->out, ",%u", output->generations);
	fputc('}', printer->out);
}

static void print_number(struct printer *printer, const char *option, int64_t value, int64_t usual)
{
	if (value != usual)
		fprintf(printer->out, "%s%s=%jd", printer->separator, option, (intmax_t)value);
}

static void print_rest(struct printer *printer, const struct trace_settings *settings)
{
	cleanup(freep) struct trace_settings *usual = xzalloc(sizeof(*usual));
	int64_t balance = settings->thread_balance;

	trace_settings_init(usual);
	fprintf(printer->out, "%sbuffers={", printer->separator);
	print_size(printer->out, settings->buffer_bytes);
	fputs(settings->is_dynamic ? ",dynamic}" : ",nodynamic}", printer->out);
	print_output(printer, "output", &settings->outputs[OUTPUT_MAIN]);
	print_output(printer, "exception.output", &settings->outputs[OUTPUT_EXCEPTION]);
	if (settings->balance_option)
		print_number(printer, settings->balance_option,
			     *settings->balance_option == 'r' ? -balance : balance + 1, -1);
	print_number(printer, "stackdepth", settings->stack_depth, usual->stack_depth);
	print_number(printer, "stackcompressionlevel", settings->stack_compression, 0);
	print_number(printer, "sleeptime", settings->sleep_ms, usual->sleep_ms);
	print_number(printer, "maxstringlength", settings->string_length, usual->string_length);
	if (settings->is_suspended)
		fprintf(printer->out, "%ssuspend", printer->separator);
}

char *trace_settings_text(const struct trace_settings *settings, const char *separator)
{
	char *text;
	size_t size;
	struct printer printer = { must_alloc(open_memstream(&text, &size)), separator };

	fputs("none", printer.out);
	print_destinations(&printer, settings);
	for (size_t i = 0; i < settings->pattern_count; i++) {
		cleanup(freep) char *pattern = method_rule_text(&settings->patterns[i]);

		fprintf(printer.out, "%smethods={%s}", separator, pattern);
	}
	for (size_t i = 0; i < settings->clause_count; i++)
		print_clause(&printer, &settings->clauses[i]);
	print_rest(&printer, settings);
	fclose(printer.out);
	return text;
}
