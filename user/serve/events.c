#include "serve/events.h"

#include <string.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/json.h"
#include "counters/sheet.h"
#include "serve/processes.h"

#define STREAMS_MAX 16
#define BLOCK_BYTES (32 << 10)
#define AFTER_SAMPLE_NS (100 * NS_PER_MS) /* the processes are read at each whole second */
#define FEED_LOOK_NS (50 * NS_PER_MS)

struct stream {
	struct site *site;
	uint64_t key; /* of the process whose counters it carries, or 0 */
	struct sheet *sheet;
	uint64_t due_ns, report_serial, feed_cursor;
	struct body batch;
	size_t sent; /* of the batch */
};

static void stream_free(void *context)
{
	struct stream *stream = context;

	feed_unsubscribe(stream->site->feed, &stream->feed_cursor);
	slot_give_back(&stream->site->streams);
	sheet_free(stream->sheet);
	free(stream->batch.bytes);
	free(stream);
}

static void stream_write_counters(struct stream *stream, struct reading *reading, FILE *out)
{
	if (!sheet_fits(stream->sheet, reading)) {
		sheet_free(stream->sheet);
		stream->sheet = sheet_new(reading->set, &(pattern_list){ 0 }, true);
	}
	fputs("event: counters\ndata: ", out);
	sheet_print_json(stream->sheet, reading, out);
	fputs("\n\n", out);
}

static void stream_write_state(struct stream *stream, FILE *out)
{
	cleanup(board_entries_deinit) board_entries entries = { 0 };

	board_list(stream->site->board, &entries);

	cleanup(json_decrefp) json_t *processes = processes_describe(&entries);
	json_set_int(processes, "format", 1);
	fputs("event: processes\ndata: ", out);
	json_dumpf(processes, out, JSON_COMPACT | JSON_ENSURE_ASCII);
	fputs("\n\n", out);
	vec_foreach(entry, &entries)
		if (entry->key == stream->key && entry->state == STATE_RUNNING)
			stream_write_counters(stream, entry->reading, out);
	stream->due_ns = (clock_now_ns() / NS_PER_S + 1) * NS_PER_S + AFTER_SAMPLE_NS;
}

/* Waits for a while, unless there is something to tell. False if jitscope is ending. */
static bool stream_refill(struct stream *stream)
{
	struct feed *feed = stream->site->feed;
	uint64_t serial = stream->report_serial, due_ns = stream->due_ns;

	free(stream->batch.bytes);
	body_open(&stream->batch);
	if (feed_write(feed, &stream->feed_cursor, stream->batch.out))
		due_ns = 0;
	else if (feed_is_used(feed))
		due_ns = MIN(due_ns, clock_now_ns() + FEED_LOOK_NS);

	bool goes_on = board_await_news(stream->site->board, &stream->report_serial, due_ns);
	if (stream->report_serial != serial)
		fputs("event: crashes\ndata: {\"format\":1}\n\n", stream->batch.out);
	if (goes_on && clock_now_ns() >= stream->due_ns)
		stream_write_state(stream, stream->batch.out);
	fclose(stream->batch.out);
	stream->sent = 0;
	return goes_on;
}

/* Runs on the connection's own thread, and only when the client has taken what came before. */
static ssize_t stream_read(void *context, uint64_t position, char *buffer, size_t room)
{
	struct stream *stream = context;

	(void)position;
	while (stream->sent == stream->batch.size)
		if (!stream_refill(stream) && !stream->batch.size)
			return MHD_CONTENT_READER_END_OF_STREAM;

	size_t size = MIN(room, stream->batch.size - stream->sent);
	memcpy(buffer, stream->batch.bytes + stream->sent, size);
	stream->sent += size;
	return size;
}

struct reply events_answer(struct site *site, const char *pid)
{
	cleanup(board_entries_deinit) board_entries entries = { 0 };

	board_list(site->board, &entries);

	const struct board_entry *entry = pid ? processes_find(&entries, pid) : NULL;
	if (pid && !entry)
		return reply_with_error(MHD_HTTP_NOT_FOUND, "process %s is not watched", pid);
	if (!slot_take(&site->streams, STREAMS_MAX))
		return reply_with_error(MHD_HTTP_SERVICE_UNAVAILABLE,
					"%d event streams are open, which is the limit",
					STREAMS_MAX);

	struct stream *stream = xzalloc(sizeof(*stream));
	*stream = (struct stream){ .site = site, .key = entry ? entry->key : 0 };
	board_await_news(site->board, &stream->report_serial, 0);
	feed_subscribe(site->feed, &stream->feed_cursor);
	return (struct reply){ MHD_HTTP_OK, "text/event-stream",
			       must_alloc(MHD_create_response_from_callback(
				       MHD_SIZE_UNKNOWN, BLOCK_BYTES, stream_read, stream,
				       stream_free)) };
}
