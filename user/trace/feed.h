/* The lines of `external=`, for any number of subscribers. A slow one loses some, and holds up
 * none. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

struct feed;

struct feed *feed_new(void);
void feed_free(struct feed *feed);

/* Takes over `line`. */
void feed_add(struct feed *feed, char *line);

/* Whether some tracepoint has ever been sent to it, so that subscribers should look often. */
void feed_mark_used(struct feed *feed);
bool feed_is_used(struct feed *feed);

/* A subscriber gets the lines that are added from now on. Its cursor must stay where it is. */
void feed_subscribe(struct feed *feed, uint64_t *cursor);
void feed_unsubscribe(struct feed *feed, const uint64_t *cursor);

/* Writes some of the lines that are due as server-sent events. Returns false if none was. */
bool feed_write(struct feed *feed, uint64_t *cursor, FILE *out);

/* Gives the subscribers up to a second to take the last lines. */
void feed_await_subscribers(struct feed *feed);
