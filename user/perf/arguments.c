#include "perf/arguments.h"

#include <ctype.h>
#include <getopt.h>
#include <string.h>

#include "base/strbuf.h"

#define FIRST_LONG_ONLY 256

struct option_table {
	VEC(struct option) longs;
	struct strbuf shorts;
};

static void table_add(struct option_table *table, char letter, const char *name, int has_arg)
{
	if (letter)
		strbuf_add(&table->shorts, "%c%s", letter,
			   has_arg == optional_argument ? "::"
			   : has_arg			? ":"
							: "");
	if (name) {
		struct option option = { name, has_arg, NULL,
					 letter ?: FIRST_LONG_ONLY + (int)table->longs.count };

		vec_push(&table->longs, option);
	}
}

/* As in "    -z, --compression-level[=<n>]", "    -g    enables…" and "        --cpu <cpu>  list…".
 */
static void table_add_line(struct option_table *table, char *line)
{
	size_t indent = strspn(line, " ");
	char letter = 0, *name = NULL, *at = line + indent;

	if (indent > 8 || *at != '-')
		return;
	if (isalnum((unsigned char)at[1])) {
		letter = at[1];
		at += 2 + (strncmp(at + 2, ", ", 2) ? 0 : 2);
	}
	if (strncmp(at, "--", 2) == 0) {
		name = at + 2;
		at += strcspn(at, " [");
	}

	int has_arg = *at == '[' ? optional_argument
		      : at[0] == ' ' && at[1] && at[1] != ' ' && strchr("<.", at[1])
			      ? required_argument
			      : no_argument;
	*at = '\0';
	table_add(table, letter, name, has_arg);
}

static const char *table_name(const struct option_table *table, int value)
{
	vec_foreach(option, &table->longs)
		if (option->name && option->val == value)
			return option->name;
	return "";
}

/* Returns true if it is jitscope's own. */
static bool arguments_note(struct record_arguments *arguments, const char *name)
{
	static const char *const unsupported[] = { "switch-output", "switch-output-event",
						   "timestamp-filename", "threads", "kcore" };
	const struct {
		const char *name;
		const char **text;
		bool *flag;
	} known[] = {
		{ "jitdump", &arguments->dump_dir, NULL },
		{ "jitdump-limit", &arguments->dump_limit, NULL },
		{ "output", &arguments->output, NULL },
		{ "clockid", &arguments->clock, NULL },
		{ "pid", &arguments->pids, NULL },
		{ "tid", &arguments->tids, NULL },
		{ "uid", &arguments->user, NULL },
		{ "all-cpus", NULL, &arguments->is_system_wide },
		{ "cpu", NULL, &arguments->is_system_wide },
		{ "no-buildid", NULL, &arguments->skips_cache },
		{ "no-buildid-cache", NULL, &arguments->skips_cache },
		{ "no-timestamp", NULL, &arguments->skips_time },
		{ "help", NULL, &arguments->wants_help },
	};

	for (size_t i = 0; i < ARRAY_SIZE(known); i++) {
		if (known[i].text && strcmp(name, known[i].name) == 0)
			*known[i].text = optarg;
		else if (known[i].flag && strcmp(name, known[i].name) == 0)
			*known[i].flag = true;
	}
	for (size_t i = 0; i < ARRAY_SIZE(unsupported); i++)
		if (strcmp(name, unsupported[i]) == 0)
			arguments->unsupported = unsupported[i];
	return strncmp(name, "jitdump", strlen("jitdump")) == 0;
}

void record_arguments_init(int argc, char **argv, char *help, struct record_arguments *ret)
{
	struct option_table table = { 0 };
	int value, copied = 1;

	*ret = (struct record_arguments){ 0 };
	strbuf_add(&table.shorts, "+");
	table_add(&table, 'h', "help", no_argument);
	table_add(&table, 0, "no-timestamp", no_argument);
	table_add(&table, 0, "jitdump", required_argument);
	table_add(&table, 0, "jitdump-limit", required_argument);
	for (char *line; (line = strsep(&help, "\n"));)
		table_add_line(&table, line);
	vec_push(&table.longs, (struct option){ 0 });

	/* What is unknown here is perf's to refuse. */
	optind = opterr = 0;
	while ((value = getopt_long(argc, argv, table.shorts.text, table.longs.items, NULL)) !=
	       -1) {
		if (arguments_note(ret, table_name(&table, value)))
			copied = optind;
		for (; copied < optind; copied++)
			vec_push(&ret->for_perf, argv[copied]);
	}
	ret->has_command = optind < argc;
	for (; copied < argc; copied++)
		vec_push(&ret->for_perf, argv[copied]);
	vec_deinit(&table.longs);
}

void record_arguments_deinit(struct record_arguments *arguments)
{
	vec_deinit(&arguments->for_perf);
}
