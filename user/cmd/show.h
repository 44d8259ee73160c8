/* The options that say how one report is shown, and the showing. */
#pragma once

#include "base/vec.h"
#include "native/debug_search.h"
#include "report/view.h"

enum format {
	FORMAT_TEXT,
	FORMAT_JSON,
	FORMAT_MONO,
	FORMAT_SENTRY,
};

struct show {
	enum format format;
	struct text_options text;
	bool private;
	unsigned redaction;
	bool debuginfod;
	VEC(const char *) debug_dirs;
};

/* For a table of getopt_long. */
/* clang-format off */
#define SHOW_OPTIONS                                   \
	{ "format", required_argument, NULL, 'f' },    \
	{ "all", no_argument, NULL, 'a' },             \
	{ "private", no_argument, NULL, 'P' },         \
	{ "redact", required_argument, NULL, 'R' },    \
	{ "debug-dir", required_argument, NULL, 'g' }, \
	{ "debuginfod", no_argument, NULL, 'i' }
/* clang-format on */

/* Of all but --format. */
#define SHOW_HELP                                                                                 \
	"  --all            in text, print every frame, thread, register and module\n"            \
	"  --private        drop names, paths and messages; keep build ids, tokens and offsets\n" \
	"  --redact LIST    leave out any of args, messages, paths and names\n"                   \
	"  --debug-dir DIR  name native frames from the debug files in DIR; may be repeated\n"    \
	"  --debuginfod     also fetch debug files from the servers in $DEBUGINFOD_URLS\n"

void show_deinit(struct show *show);

/* Takes a result of getopt_long. Any but those of SHOW_OPTIONS is a usage error of `command`. */
int show_parse_option(struct show *show, const char *command, int option, char **argv);

/* It points into `show`. */
struct debug_search show_debug_search(const struct show *show);

/* May change the report. */
void show_print(const struct show *show, json_t *report, FILE *out);
