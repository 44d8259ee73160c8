/*
 * The HTTP server. Each connection has a thread of its own, and takes from the board only what is
 * there already, so no client can hold up a capture.
 */
#pragma once

#include "base/endpoint.h"
#include "board/board.h"
#include "counters/pattern.h"
#include "trace/feed.h"

struct serve_options {
	struct endpoint listen, metrics_listen;
	const char *token_file;
	pattern_list raw_patterns;
};

static inline bool serve_is_wanted(const struct serve_options *options)
{
	return options->listen.size || options->metrics_listen.size;
}

struct server;

/* `dir` holds the reports. The options and the board must outlive it. Logs its failure. */
int server_new(const struct serve_options *options, struct board *board, struct feed *feed,
	       const char *dir, bool private, struct server **ret);

/* Closes the board, since requests may be waiting on it. */
void server_free(struct server *server);
DEFINE_CLEANUP(struct server *, server_free)

/* Once some runtime has been read, names the patterns for raw counters that match nothing. */
void server_check_patterns(struct server *server);
