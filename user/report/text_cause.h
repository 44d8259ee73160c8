/* The words for why and where a process died. Results still have to be escaped for a terminal. */
#pragma once

#include <jansson.h>

/* "CRASH", or what suits a report of something else. */
const char *report_banner(const json_t *report);

/* "SERVICE: CAUSE, in PLACE"; malloc'ed. */
char *report_sentence(const json_t *report);

/* The function at fault, a kill's sender or a snapshot's signal; malloc'ed. NULL if unknown. */
char *report_where(const json_t *report);

/* The cause in a word or two, for a table; points into `cause` or at a constant. */
const char *cause_brief(const json_t *cause);
