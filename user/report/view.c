#include "report/view.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

bool view_wants_colour(FILE *out)
{
	const char *no_colour = getenv("NO_COLOR"), *terminal = getenv("TERM");

	return isatty(fileno(out)) && !(no_colour && *no_colour) &&
	       !(terminal && strcmp(terminal, "dumb") == 0);
}

void report_print_json(FILE *out, const json_t *report)
{
	/* In ASCII, since JSON lets through C1 and bidirectional controls, which terminals obey. */
	json_dumpf(report, out, JSON_INDENT(2) | JSON_ENSURE_ASCII | JSON_ENCODE_ANY);
	fputc('\n', out);
}
