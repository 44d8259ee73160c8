#include "cmd/show.h"

#include <getopt.h>
#include <string.h>

#include "base/redaction.h"
#include "cmd/options.h"
#include "report/private.h"
#include "report/redact.h"

void show_deinit(struct show *show)
{
	vec_deinit(&show->debug_dirs);
}

static int show_parse_format(struct show *show, const char *command, const char *word)
{
	static const char *const names[] = { "text", "json", "mono", "sentry" };

	for (enum format format = 0; format < ARRAY_SIZE(names); format++) {
		if (strcmp(word, names[format]) == 0) {
			show->format = format;
			return 0;
		}
	}
	return usage_error(command, "--format takes text, json, mono or sentry, not '%s'", word);
}

int show_parse_option(struct show *show, const char *command, int option, char **argv)
{
	switch (option) {
	case 'f':
		return show_parse_format(show, command, optarg ?: "");
	case 'a':
		show->text.all = true;
		return 0;
	case 'P':
		show->private = true;
		return 0;
	case 'R':
		return parse_redaction(command, optarg, &show->redaction);
	case 'g':
		vec_push(&show->debug_dirs, optarg);
		return 0;
	case 'i':
		show->debuginfod = true;
		return 0;
	default:
		return usage_bad_option(command, option, argv);
	}
}

struct debug_search show_debug_search(const struct show *show)
{
	return (struct debug_search){ .dirs = show->debug_dirs.items,
				      .dir_count = show->debug_dirs.count,
				      .debuginfod = show->debuginfod };
}

void show_print(const struct show *show, json_t *report, FILE *out)
{
	if (show->private)
		report_make_private(report);
	redaction_add(show->redaction);
	report_redact(report);
	if (show->format == FORMAT_JSON)
		report_print_json(out, report);
	else if (show->format == FORMAT_MONO)
		report_print_mono(out, report);
	else if (show->format == FORMAT_SENTRY)
		report_print_sentry(out, report);
	else
		report_print_text(out, report, &show->text);
}
