/* The secret that all routes but /metrics and /healthz need. */
#pragma once

#include <stdbool.h>

/* Each gives a malloc'ed token, and logs its failure. */
int token_make(char **ret);
int token_read(const char *path, char **ret);

/* That of DIR/token, which is made anew unless it is a file that only we can read. */
int token_keep_in(const char *dir, char **ret);

/* Takes the same time wherever they differ. `given` may be NULL. */
bool token_matches(const char *token, const char *given);

/* Malloc'ed, and fit for any part of a URL or of a page. */
char *token_for_url(const char *token);
