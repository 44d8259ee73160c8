/* Putting threads, suspects and a death together from streams of records. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "capture/capture.h"
#include "fuzz.h"

static struct rec_head origin(uint32_t tid, enum rec_lane lane, uint64_t time_ns)
{
	return (struct rec_head){ .lane = lane, .tid = tid, .time_ns = time_ns };
}

static void send_record(struct capture *capture, enum rec_kind kind, struct rec_head *record,
			size_t size)
{
	record->kind = kind;
	capture_add(capture, record, size);
}

static void send_byte(struct capture *capture, struct rec_head head, uint64_t address, uint8_t byte)
{
	struct {
		struct rec_head head;
		struct piece_head piece;
		uint8_t byte;
	} record = { head, { address, 1 }, byte };

	send_record(capture, REC_MEMORY, &record.head, sizeof(head) + sizeof(record.piece) + 1);
}

static void send_mapping(struct capture *capture, struct rec_head head, uint64_t start)
{
	struct rec_mapping record = { .head = head, .start = start, .end = start + 1 };

	send_record(capture, REC_MAPPING, &record.head, sizeof(record));
}

static void send_thread(struct capture *capture, struct rec_head head, uint32_t flags)
{
	struct rec_thread record = { .head = head, .flags = flags };

	send_record(capture, REC_THREAD, &record.head, sizeof(record));
}

static void send_fault(struct capture *capture, enum rec_kind kind, struct rec_head head)
{
	struct rec_death record = { .head = head,
				    .crashed_tid = head.tid,
				    .signal.time_ns = head.time_ns };

	send_record(capture, kind, &record.head, sizeof(record));
}

/* Its stack has one byte, at address 0, and it has one mapping. Both tell the time. */
static void send_suspect(struct capture *capture, uint32_t tid, uint64_t time_ns)
{
	struct rec_head head = origin(tid, LANE_SUSPECT, time_ns);

	send_byte(capture, head, 0, time_ns);
	send_thread(capture, head, 0);
	send_mapping(capture, head, time_ns);
	send_fault(capture, REC_SUSPECT, head);
}

/* Returns -1 if the byte is missing. */
static int byte_at(struct pieces *pieces, uint64_t address)
{
	uint8_t byte;

	return memory_read(&pieces->memory, address, &byte, 1) ? byte : -1;
}

static void test_interleaved_streams_stay_apart(void **state)
{
	cleanup(capture_deinit) struct capture capture = { 0 };
	struct fuzz fuzz = { .state = 1 };
	uint64_t sent[64] = { 0 };

	(void)state;
	/* Each thread sends on two lanes. The copy on LANE_SWEEP is never closed. */
	for (int i = 0; i < 5000; i++) {
		uint32_t tid = fuzz_below(&fuzz, ARRAY_SIZE(sent));

		send_byte(&capture, origin(tid, LANE_SELF, 1), sent[tid]++, tid);
		send_byte(&capture, origin(tid, LANE_SWEEP, 1), sent[tid], 0xff);
	}
	for (uint32_t tid = 0; tid < ARRAY_SIZE(sent); tid++) {
		assert_null(capture_find_thread(&capture, tid));
		send_thread(&capture, origin(tid, LANE_SELF, 1), 0);

		struct pieces *stack = capture_find_thread(&capture, tid)->stack;
		for (uint64_t at = 0; at < sent[tid]; at++)
			assert_int_equal(byte_at(stack, at), tid);
		assert_int_equal(byte_at(stack, sent[tid]), -1);
	}
}

static void test_a_stream_that_was_never_closed_is_dropped(void **state)
{
	cleanup(capture_deinit) struct capture capture = { 0 };
	struct rec_head lost = origin(1, LANE_LIVE, 1), next = origin(1, LANE_LIVE, 2);

	(void)state;
	send_byte(&capture, lost, 10, 1);
	send_byte(&capture, next, 20, 2);

	cleanup(pieces_freep) struct pieces *copied = capture_take_copied(&capture, &next);
	assert_int_equal(byte_at(copied, 10), -1);
	assert_int_equal(byte_at(copied, 20), 2);

	send_byte(&capture, lost, 10, 1);

	cleanup(pieces_freep) struct pieces *nothing = capture_take_copied(&capture, &next);
	assert_int_equal(nothing->size, 0);
	assert_null(capture.streams);
}

static void test_the_first_copy_that_is_not_torn_is_kept(void **state)
{
	cleanup(capture_deinit) struct capture capture = { 0 };

	(void)state;
	for (uint64_t try = 1; try <= 3; try++) {
		send_byte(&capture, origin(7, LANE_SWEEP, try), 0, try);
		send_thread(&capture, origin(7, LANE_SWEEP, try), try == 1 ? THREAD_TORN : 0);
		assert_int_equal(HASH_COUNT(capture.threads), try > 1);
	}
	assert_int_equal(byte_at(capture_find_thread(&capture, 7)->stack, 0), 2);
}

static void test_the_first_death_is_kept(void **state)
{
	cleanup(capture_deinit) struct capture capture = { 0 };

	(void)state;
	for (uint32_t tid = 1; tid <= 2; tid++) {
		send_mapping(&capture, origin(tid, LANE_PROCESS, 5), tid);
		send_byte(&capture, origin(tid, LANE_PROCESS, 5), tid, tid);
	}
	assert_false(capture.has_death);
	send_fault(&capture, REC_DEATH, origin(2, LANE_PROCESS, 5));
	send_fault(&capture, REC_DEATH, origin(1, LANE_PROCESS, 5));
	assert_true(capture.has_death);
	assert_int_equal(capture.death.crashed_tid, 2);
	assert_int_equal(capture.mappings.count, 1);
	assert_int_equal(capture.mappings.items[0].start, 2);

	/* The process's memory is that which any of its threads has copied. */
	assert_int_equal(byte_at(capture.memory, 1), 1);
	assert_int_equal(byte_at(capture.memory, 2), 2);
}

static void test_the_latest_suspects_are_kept(void **state)
{
	cleanup(capture_deinit) struct capture capture = { 0 };
	const uint64_t last = 2 * SUSPECTS_KEPT + 3;

	(void)state;
	assert_null(capture_find_suspect(&capture, 0, 0));
	for (uint64_t time_ns = 1; time_ns <= last; time_ns++)
		send_suspect(&capture, 10 + time_ns % 2, time_ns);
	for (uint64_t time_ns = 1; time_ns <= last; time_ns++) {
		struct suspect *suspect = capture_find_suspect(&capture, 10 + time_ns % 2, time_ns);

		assert_int_equal(suspect != NULL, time_ns > last - SUSPECTS_KEPT);
		if (!suspect)
			continue;
		assert_int_equal(byte_at(suspect->thread->stack, 0), time_ns);
		assert_int_equal(suspect->mappings.items[0].start, time_ns);
	}
	assert_int_equal(capture_find_suspect(&capture, 10, 0)->fault.signal.time_ns, last - 1);
	assert_null(capture_find_suspect(&capture, 10, last));
	assert_null(capture.threads);
}

static void test_an_earlier_suspect_does_not_stand_in_for_a_lost_one(void **state)
{
	cleanup(capture_deinit) struct capture capture = { 0 };

	(void)state;
	send_suspect(&capture, 7, 1);
	send_thread(&capture, origin(7, LANE_SUSPECT, 2), 0);
	send_fault(&capture, REC_SUSPECT, origin(7, LANE_SUSPECT, 3));
	assert_null(capture_find_suspect(&capture, 7, 0));
	assert_null(capture_find_suspect(&capture, 7, 2));
	assert_non_null(capture_find_suspect(&capture, 7, 1));
}

static void test_lost_records_never_mix_two_runs(void **state)
{
	cleanup(capture_deinit) struct capture capture = { 0 };
	struct fuzz fuzz = { .state = 2 };

	(void)state;
	for (uint64_t time_ns = 1; time_ns < 5000; time_ns++) {
		struct rec_head head = origin(fuzz_below(&fuzz, 3), LANE_SUSPECT, time_ns);
		uint64_t kept = fuzz_next(&fuzz);

		if (kept & 1)
			send_byte(&capture, head, 0, time_ns);
		if (kept & 2)
			send_thread(&capture, head, 0);
		if (kept & 4)
			send_mapping(&capture, head, time_ns);
		if (kept & 8)
			send_fault(&capture, REC_SUSPECT, head);

		struct suspect *suspect = capture_find_suspect(&capture, head.tid, time_ns);
		assert_int_equal(suspect != NULL, (kept & 2) && (kept & 8));
		if (!suspect)
			continue;
		assert_int_equal(byte_at(suspect->thread->stack, 0),
				 kept & 1 ? (uint8_t)time_ns : -1);
		assert_int_equal(suspect->mappings.count, !!(kept & 4));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_interleaved_streams_stay_apart),
		cmocka_unit_test(test_a_stream_that_was_never_closed_is_dropped),
		cmocka_unit_test(test_the_first_copy_that_is_not_torn_is_kept),
		cmocka_unit_test(test_the_first_death_is_kept),
		cmocka_unit_test(test_the_latest_suspects_are_kept),
		cmocka_unit_test(test_an_earlier_suspect_does_not_stand_in_for_a_lost_one),
		cmocka_unit_test(test_lost_records_never_mix_two_runs),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
