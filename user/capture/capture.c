#include "capture/capture.h"

struct stream_key {
	uint32_t tid;
	uint32_t lane;
};

/* What one run of a BPF program has sent so far. All its records have the same time. */
struct stream {
	struct stream_key key;
	uint64_t time_ns;
	struct pieces *pieces;
	mapping_list mappings;
	struct captured_thread *thread; /* on LANE_SUSPECT */
	UT_hash_handle hh;
};

static void thread_free(struct captured_thread *thread)
{
	if (thread)
		pieces_free(thread->stack);
	free(thread);
}

static void stream_free(struct stream *stream)
{
	pieces_free(stream->pieces);
	mapping_list_deinit(&stream->mappings);
	thread_free(stream->thread);
	free(stream);
}
DEFINE_CLEANUP(struct stream *, stream_free)

static void suspect_deinit(struct suspect *suspect)
{
	thread_free(suspect->thread);
	mapping_list_deinit(&suspect->mappings);
}

void capture_deinit(struct capture *capture)
{
	hash_drain(stream, capture->streams)
		stream_free(stream);
	hash_drain(thread, capture->threads)
		thread_free(thread);
	for (size_t i = 0; i < SUSPECTS_KEPT; i++)
		suspect_deinit(&capture->suspects[i]);
	mapping_list_deinit(&capture->mappings);
	pieces_free(capture->memory);
	*capture = (struct capture){ 0 };
}

/* Finds or starts the record's stream. One whose closing record was lost is dropped. */
static struct stream *stream_open(struct capture *capture, const struct rec_head *record)
{
	struct stream_key key = { record->tid, record->lane };
	struct stream *stream;

	HASH_FIND(hh, capture->streams, &key, sizeof(key), stream);
	if (stream && stream->time_ns == record->time_ns)
		return stream;
	if (stream) {
		HASH_DEL(capture->streams, stream);
		stream_free(stream);
	}
	stream = xzalloc(sizeof(*stream));
	*stream = (struct stream){ .key = key, .time_ns = record->time_ns, .pieces = pieces_new() };
	HASH_ADD(hh, capture->streams, key, sizeof(key), stream);
	return stream;
}

static struct stream *stream_close(struct capture *capture, const struct rec_head *record)
{
	struct stream *stream = stream_open(capture, record);

	HASH_DEL(capture->streams, stream);
	return stream;
}

static mapping_list stream_take_mappings(struct stream *stream)
{
	mapping_list mappings = stream->mappings;

	stream->mappings = (mapping_list){ 0 };
	return mappings;
}

static struct captured_thread *stream_take_thread(struct stream *stream,
						  const struct rec_thread *record)
{
	struct captured_thread *thread = xzalloc(sizeof(*thread));

	thread->record = *record;
	thread->stack = take_ptr(stream->pieces);
	return thread;
}

static void capture_add_thread(struct capture *capture, const struct rec_thread *record)
{
	if (record->head.lane == LANE_SUSPECT) {
		struct stream *open = stream_open(capture, &record->head);

		thread_free(open->thread);
		open->thread = stream_take_thread(open, record);
		open->pieces = pieces_new();
		return;
	}

	cleanup(stream_freep) struct stream *stream = stream_close(capture, &record->head);
	if (record->flags & THREAD_TORN || capture_find_thread(capture, record->head.tid))
		return;

	struct captured_thread *thread = stream_take_thread(stream, record);
	HASH_ADD(hh, capture->threads, record.head.tid, sizeof(uint32_t), thread);
}

static void capture_add_suspect(struct capture *capture, const struct rec_death *record)
{
	cleanup(stream_freep) struct stream *stream = stream_close(capture, &record->head);
	struct suspect *slot = &capture->suspects[capture->suspect_count++ % SUSPECTS_KEPT];

	suspect_deinit(slot);
	*slot = (struct suspect){ *record, take_ptr(stream->thread), stream_take_mappings(stream) };
}

static struct pieces *capture_memory(struct capture *capture)
{
	if (!capture->memory)
		capture->memory = pieces_new();
	return capture->memory;
}

static void capture_add_death(struct capture *capture, const struct rec_death *record)
{
	cleanup(stream_freep) struct stream *stream = stream_close(capture, &record->head);

	if (capture->has_death)
		return;
	capture->has_death = true;
	capture->death = *record;
	capture->mappings = stream_take_mappings(stream);
	capture_memory(capture);
}

static void capture_add_mappings(struct capture *capture, const struct rec_head *record)
{
	cleanup(stream_freep) struct stream *stream = stream_close(capture, record);

	mapping_list_deinit(&capture->mappings);
	capture->mappings = stream_take_mappings(stream);
}

void capture_add(struct capture *capture, const struct rec_head *record, size_t size)
{
	switch (record->kind) {
	case REC_MEMORY:
		pieces_add_record(record->lane == LANE_PROCESS
					  ? capture_memory(capture)
					  : stream_open(capture, record)->pieces,
				  record + 1, size - sizeof(*record));
		break;
	case REC_MAPPING:
		mapping_list_add(&stream_open(capture, record)->mappings,
				 (const struct rec_mapping *)record, size);
		break;
	case REC_THREAD:
		capture_add_thread(capture, (const struct rec_thread *)record);
		break;
	case REC_SUSPECT:
		capture_add_suspect(capture, (const struct rec_death *)record);
		break;
	case REC_MAPPINGS_END:
		capture_add_mappings(capture, record);
		break;
	case REC_DEATH:
		capture_add_death(capture, (const struct rec_death *)record);
		break;
	default:
		break;
	}
}

struct pieces *capture_take_copied(struct capture *capture, const struct rec_head *probe)
{
	cleanup(stream_freep) struct stream *stream = stream_close(capture, probe);

	return take_ptr(stream->pieces);
}

struct captured_thread *capture_find_thread(const struct capture *capture, uint32_t tid)
{
	struct captured_thread *thread;

	HASH_FIND(hh, capture->threads, &tid, sizeof(tid), thread);
	return thread;
}

struct suspect *capture_find_suspect(struct capture *capture, uint32_t tid, uint64_t fault_ns)
{
	for (size_t back = 1; back <= SUSPECTS_KEPT && back <= capture->suspect_count; back++) {
		struct suspect *suspect =
			&capture->suspects[(capture->suspect_count - back) % SUSPECTS_KEPT];

		if (suspect->fault.crashed_tid == tid &&
		    (!fault_ns || suspect->fault.signal.time_ns == fault_ns))
			return suspect->thread ? suspect : NULL;
	}
	return NULL;
}

struct suspect *capture_find_culprit(struct capture *capture)
{
	const struct rec_death *death = &capture->death;

	return death->signal.time_ns
		       ? capture_find_suspect(capture, death->crashed_tid, death->signal.time_ns)
		       : NULL;
}
