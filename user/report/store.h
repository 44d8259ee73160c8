/*
 * The reports on disk: DIR/crashes/ID.json, one compact JSON object a file. Watchers may share a
 * directory, and a reader needs nothing but read access.
 */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/alloc.h"
#include "report/history.h"

struct store;

/*
 * With `create`, makes DIR and DIR/crashes and proves that reports can be written there. Without
 * it, a DIR that has no crashes/ is an empty store. Logs its failure.
 */
int store_open(const char *dir, bool create, struct store **ret);
void store_free(struct store *store);
DEFINE_CLEANUP(struct store *, store_free)

/* Lets that group read the reports that are there and those to come. Logs its failure. */
int store_share(struct store *store, gid_t readers);

/* From now on it logs nothing, for a reader that tells its own clients. */
void store_silence(struct store *store);

/* The descriptor that a forked child has to keep open to use the store. */
int store_fd(const struct store *store);

/* The file of that id, whether or not it exists; malloc'ed. */
char *store_path(const struct store *store, const char *id);

/*
 * Writes the report under its `id`, whole or not at all, in place of an earlier version. Logs
 * nothing. -EINVAL: no valid id; -EFBIG: past REPORT_BYTES_MAX.
 */
int store_write(struct store *store, const json_t *report);

/* Likewise, a file that is no report. */
int store_write_file(struct store *store, const char *name, const char *line);

/* Takes back what store_write() wrote. */
void store_remove(struct store *store, const char *id);

/* Calls `visit` for each file that is named like a report. */
void store_visit(struct store *store, void (*visit)(void *context, const char *id, uint64_t bytes),
		 void *context);

/* Reads a report up to its cause. Logs nothing. */
int store_peek(struct store *store, const char *id, json_t **ret);

/* Makes this the only watcher of the whole host for the store, while it lives. Logs its failure. */
int store_claim(struct store *store);

/* Reads and checks a whole report. Logs its failure. */
int store_read(struct store *store, const char *id, json_t **ret);

/* The one id that starts with `prefix`; malloc'ed. Logs its failure. */
int store_find(struct store *store, const char *prefix, char **ret_id);

/* The id of the newest report that can be read; malloc'ed. Logs its failure. */
int store_find_newest(struct store *store, char **ret_id);

/*
 * An array with the summary of each report (report/summary.h), oldest first. A file that cannot
 * be read is named on stderr and counted in `ret_skipped`. Logs its failure.
 */
int store_list(struct store *store, json_t **ret, size_t *ret_skipped);

/* Counts `report`, stored or not, and the stored ones with its fingerprint. Logs nothing. */
void store_history(struct store *store, const json_t *report, struct report_history *ret);
