#include "trace/feed.h"

#include <inttypes.h>
#include <string.h>

#include "base/lock.h"
#include "base/vec.h"

#define LINES_MAX (1 << 18)
#define BYTES_MAX (64 << 20)
#define LINES_PER_WRITE 1024
#define LOOK_US 10000
#define LOOKS 100

struct feed {
	pthread_mutex_t lock;
	char **lines; /* a circle, which is made for the first line */
	uint64_t first, next;
	size_t bytes;
	bool is_used;
	VEC(const uint64_t *) cursors;
};

struct feed *feed_new(void)
{
	struct feed *feed = xzalloc(sizeof(*feed));

	pthread_mutex_init(&feed->lock, NULL);
	return feed;
}

static void feed_drop_first(struct feed *feed)
{
	char *line = feed->lines[feed->first++ % LINES_MAX];

	feed->bytes -= strlen(line);
	free(line);
}

void feed_free(struct feed *feed)
{
	while (feed->first < feed->next)
		feed_drop_first(feed);
	vec_deinit(&feed->cursors);
	free(feed->lines);
	free(feed);
}

/* Keeps only what some subscriber has yet to take. */
static void feed_trim(struct feed *feed)
{
	uint64_t needed = feed->next;

	vec_foreach(cursor, &feed->cursors)
		needed = **cursor < needed ? **cursor : needed;
	while (feed->first < needed || feed->next - feed->first == LINES_MAX ||
	       feed->bytes > BYTES_MAX)
		feed_drop_first(feed);
}

void feed_add(struct feed *feed, char *line)
{
	lock_scope(&feed->lock);
	feed->lines = feed->lines ?: xzalloc(LINES_MAX * sizeof(char *));
	feed->lines[feed->next++ % LINES_MAX] = line;
	feed->bytes += strlen(line);
	feed_trim(feed);
}

void feed_mark_used(struct feed *feed)
{
	lock_scope(&feed->lock);
	feed->is_used = true;
}

bool feed_is_used(struct feed *feed)
{
	lock_scope(&feed->lock);
	return feed->is_used;
}

void feed_subscribe(struct feed *feed, uint64_t *cursor)
{
	lock_scope(&feed->lock);
	*cursor = feed->next;
	vec_push(&feed->cursors, cursor);
}

void feed_unsubscribe(struct feed *feed, const uint64_t *cursor)
{
	lock_scope(&feed->lock);
	for (size_t i = 0; i < feed->cursors.count; i++)
		if (feed->cursors.items[i] == cursor)
			feed->cursors.items[i] = feed->cursors.items[--feed->cursors.count];
	feed_trim(feed);
}

bool feed_write(struct feed *feed, uint64_t *cursor, FILE *out)
{
	lock_scope(&feed->lock);
	if (*cursor == feed->next)
		return false;
	if (*cursor < feed->first) {
		fprintf(out, "event: trace-lost\ndata: {\"format\":1,\"lost\":%" PRIu64 "}\n\n",
			feed->first - *cursor);
		*cursor = feed->first;
	}
	for (int i = 0; i < LINES_PER_WRITE && *cursor < feed->next; i++)
		fprintf(out, "event: trace\ndata: %s\n\n", feed->lines[(*cursor)++ % LINES_MAX]);
	feed_trim(feed);
	return true;
}

static bool feed_is_empty(struct feed *feed)
{
	lock_scope(&feed->lock);
	return feed->first == feed->next;
}

void feed_await_subscribers(struct feed *feed)
{
	for (int i = 0; i < LOOKS && !feed_is_empty(feed); i++)
		usleep(LOOK_US);
	/* The last of them are still on their way to the socket. */
	if (feed_is_used(feed))
		usleep(2 * LOOK_US);
}
