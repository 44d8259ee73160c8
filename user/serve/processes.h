/* The routes under /api/v1/processes. */
#pragma once

#include "serve/site.h"

/* As that route gives it, but with no `format`. */
json_t *processes_describe(const board_entries *entries);

/* The last one with the pid that `word` is, or NULL. */
const struct board_entry *processes_find(const board_entries *entries, const char *word);

/* `path` is what follows the routes' common part. `seconds` is from the query, or NULL. */
struct reply processes_answer(struct site *site, const char *path, bool as_text,
			      const char *seconds);
