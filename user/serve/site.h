/* What the routes share, and what they answer with. */
#pragma once

#include <microhttpd.h>
#include <pthread.h>

#include "board/board.h"
#include "counters/pattern.h"
#include "report/store.h"
#include "trace/feed.h"

#define TYPE_JSON "application/json"
#define TYPE_TEXT "text/plain; charset=utf-8"

struct site {
	struct board *board;
	struct feed *feed;
	struct store *store;
	pthread_mutex_t store_lock; /* so that one report at a time is parsed */
	const pattern_list *raw_patterns;
	bool private;
	char *token;
	unsigned streams, dumps; /* those under way */
};

struct reply {
	unsigned status;
	const char *type;
	struct MHD_Response *response;
};

/* A body that is being written. */
struct body {
	FILE *out;
	char *bytes;
	size_t size;
};

void body_open(struct body *body);

/* Ends the body. */
struct reply reply_with_body(struct body *body, const char *type);

/* Takes over `json`, and gives it `format`. */
struct reply reply_with_json(json_t *json);

struct reply reply_with_error(unsigned status, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

/* Counts one more of something, unless there are `max` of them. */
bool slot_take(unsigned *count, unsigned max);
void slot_give_back(unsigned *count);
