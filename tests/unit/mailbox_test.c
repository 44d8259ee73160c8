/* Handing records from one thread to another. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "watch/mailbox.h"

#define RECORD_COUNT 20000
#define BODY_MAX 61

struct record {
	struct rec_head head;
	uint8_t body[BODY_MAX];
};

static size_t record_make(uint32_t number, struct record *ret)
{
	ret->head = (struct rec_head){ .kind = REC_PROBE, .tid = number };
	memset(ret->body, number, BODY_MAX);
	return sizeof(ret->head) + number % BODY_MAX;
}

static void *post_records(void *mailbox)
{
	struct record record;

	for (uint32_t i = 0; i < RECORD_COUNT; i++)
		mailbox_post(mailbox, &record.head, record_make(i, &record));
	mailbox_close(mailbox);
	return NULL;
}

static void test_records_arrive_whole_aligned_and_in_order(void **state)
{
	static struct mailbox mailbox;
	uint32_t count = 0;
	pthread_t poster;

	(void)state;
	mailbox_init(&mailbox);
	assert_int_equal(pthread_create(&poster, NULL, post_records, &mailbox), 0);
	for (bool closed = false; !closed;) {
		cleanup(batch_deinit) struct batch batch = mailbox_take(&mailbox, UINT64_MAX);
		const struct rec_head *record;
		struct record expected;
		size_t size;

		assert_true(batch.size || batch.closed);
		while ((record = batch_next(&batch, &size))) {
			assert_int_equal((uintptr_t)record % _Alignof(struct rec_head), 0);
			assert_int_equal(size, record_make(count++, &expected));
			assert_memory_equal(record, &expected, size);
		}
		closed = batch.closed;
	}
	pthread_join(poster, NULL);
	mailbox_deinit(&mailbox);
	assert_int_equal(count, RECORD_COUNT);
}

static void test_a_wait_ends_empty_at_its_deadline(void **state)
{
	uint64_t deadline_ns = clock_now_ns() + NS_PER_MS;
	struct mailbox mailbox;
	size_t size;

	(void)state;
	mailbox_init(&mailbox);

	struct batch batch = mailbox_take(&mailbox, deadline_ns);
	assert_true(clock_now_ns() >= deadline_ns);
	assert_null(batch_next(&batch, &size));
	assert_false(batch.closed);
	mailbox_deinit(&mailbox);
}

static void test_a_full_mailbox_drops_only_routine_records(void **state)
{
	static const struct rec_head records[] = {
		{ .kind = REC_PROBE, .lane = LANE_LIVE },
		{ .kind = REC_SUSPECT, .lane = LANE_SUSPECT },
		{ .kind = REC_PROCESS, .lane = LANE_LIVE },
		{ .kind = REC_MEMORY, .lane = LANE_SWEEP },
		{ .kind = REC_DEATH, .lane = LANE_PROCESS },
		{ .kind = REC_EXIT, .lane = LANE_LIVE },
	};
	const size_t routine_count = 2, filler_size = 32 << 20;
	cleanup(freep) struct rec_head *filler = xzalloc(filler_size);
	struct mailbox mailbox;
	size_t size;

	(void)state;
	mailbox_init(&mailbox);
	mailbox_post(&mailbox, filler, filler_size);
	for (size_t i = 0; i < ARRAY_SIZE(records); i++)
		mailbox_post(&mailbox, &records[i], sizeof(*records));

	cleanup(batch_deinit) struct batch batch = mailbox_take(&mailbox, 0);
	assert_int_equal(batch.dropped, routine_count);
	assert_non_null(batch_next(&batch, &size));
	for (size_t i = routine_count; i < ARRAY_SIZE(records); i++)
		assert_memory_equal(batch_next(&batch, &size), &records[i], sizeof(*records));
	assert_null(batch_next(&batch, &size));

	mailbox_post(&mailbox, &records[0], sizeof(*records));
	assert_int_equal(mailbox.waiting.dropped, 0);
	mailbox_deinit(&mailbox);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_records_arrive_whole_aligned_and_in_order),
		cmocka_unit_test(test_a_wait_ends_empty_at_its_deadline),
		cmocka_unit_test(test_a_full_mailbox_drops_only_routine_records),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
