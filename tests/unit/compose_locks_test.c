/* Owners and cycles among the threads of a made-up runtime. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/json.h"
#include "compose/locks.h"
#include "fuzz.h"

#define THREADS 8
#define NONE 0
#define UNREADABLE (-1)
#define STRANGER 99 /* an owner that is no thread of the report */

/* Thread i has the tid i + 1, and waits for a lock of the tid `owners[i]`. */
struct process {
	struct runtime runtime;
	int owners[THREADS];
	int woken; /* the tid that no longer waits when it is read again */
	bool has_ended;
	bool is_killed;
	struct memory live;
};

static bool process_find_wait(struct runtime *runtime, const struct rec_thread *thread,
			      struct memory *memory, struct runtime_wait *ret)
{
	struct process *process = (struct process *)runtime;
	int tid = thread->head.tid, owner = process->owners[tid - 1];

	*ret = (struct runtime_wait){ 0 };
	if (memory == &process->live && process->has_ended)
		return false;
	if (owner == NONE || (memory == &process->live && tid == process->woken))
		return true;
	*ret = (struct runtime_wait){ "monitor", 0x100 * tid, xstrdup("Lock"), 0x1000 + owner,
				      xstrdup("its own name") };
	return owner != UNREADABLE;
}

static json_t *process_report(struct process *process)
{
	static const struct runtime_ops ops = { .find_wait = process_find_wait };
	struct captured_thread captured[THREADS] = { 0 };
	struct capture capture = { .death.trigger =
					   process->is_killed ? DEATH_KILLED : DEATH_SNAPSHOT };
	struct compose_input input = { .capture = &capture, .live = &process->live };
	struct scene scene = { .input = &input, .runtime = &process->runtime };
	json_t *report = json_object(), *threads = json_ensure_array(report, "threads");

	process->runtime.ops = &ops;
	for (int i = 0; i < THREADS; i++) {
		json_t *json =
			json_pack("{si so}", "tid", i + 1, "name", json_sprintf("t%d", i + 1));

		json_set_hex(json, "runtime_record", 0x1000 + i + 1);
		json_array_append_new(threads, json);
		captured[i].record.head.tid = i + 1;
		captured[i].record.head.lane = LANE_SWEEP;
		HASH_ADD(hh, capture.threads, record.head.tid, sizeof(uint32_t), &captured[i]);
	}
	compose_locks(&scene, threads, report);
	HASH_CLEAR(hh, capture.threads);
	return report;
}

static void check_json(const json_t *json, const char *expected)
{
	cleanup(freep) char *text = json_dumps(json, JSON_COMPACT | JSON_SORT_KEYS);

	for (char *at = text; at && (at = strchr(at, '"'));)
		*at = '\'';
	assert_string_equal(text ?: "", expected);
}

static void check_locks(struct process process, const char *expected)
{
	cleanup(json_decrefp) json_t *report = process_report(&process);

	check_json(json_object_get(report, "locks"), expected);
}

static const json_t *wait_of(const json_t *report, int tid)
{
	return json_object_get(json_array_get(json_object_get(report, "threads"), tid - 1),
			       "waits_for");
}

static void test_a_wait_names_its_owner(void **state)
{
	struct process process = { .owners = { 2, STRANGER, NONE, UNREADABLE } };
	cleanup(json_decrefp) json_t *report = process_report(&process);

	(void)state;
	check_json(wait_of(report, 1), "{'address':'0x100','class':'Lock','kind':'monitor',"
				       "'owner':{'name':'t2','tid':2}}");
	check_json(json_object_get(wait_of(report, 2), "owner"), "{'name':'its own name'}");
	assert_null(wait_of(report, 3));
	assert_null(wait_of(report, 4));
}

static void test_a_cycle_is_listed_once_without_those_that_wait_for_it(void **state)
{
	(void)state;
	check_locks((struct process){ .owners = { 2, 3, 4 } }, "{'analysed':true}");
	check_locks((struct process){ .owners = { 3, 1, 4, 5, 3, 7, 6, 6 } },
		    "{'analysed':true,'deadlocks':[[3,4,5],[6,7]]}");
}

static void test_a_cycle_that_does_not_last_is_no_deadlock(void **state)
{
	(void)state;
	check_locks((struct process){ .owners = { 2, 1 }, .has_ended = true },
		    "{'analysed':true,'deadlocks':[[1,2]],'unconfirmed':true}");
	check_locks((struct process){ .owners = { 2, 1 }, .has_ended = true, .is_killed = true },
		    "{'analysed':true,'deadlocks':[[1,2]]}");
	for (int woken = 1; woken <= 3; woken++)
		check_locks((struct process){ .owners = { 2, 3, 1, 5, 4 }, .woken = woken },
			    "{'analysed':true,'deadlocks':[[4,5]]}");
}

static void test_what_was_not_analysed_is_said(void **state)
{
	cleanup(json_decrefp) json_t *report = json_object();

	(void)state;
	check_locks((struct process){ .owners = { 2, 1, UNREADABLE, UNREADABLE } },
		    "{'analysed':false,'deadlocks':[[1,2]],"
		    "'reason':'what 2 of the threads wait for could not be read'}");

	compose_locks(&(struct scene){ 0 }, NULL, report);
	assert_true(json_is_false(json_object_get(json_object_get(report, "locks"), "analysed")));
	assert_non_null(json_get_text(json_object_get(report, "locks"), "reason"));
}

static bool process_leads_back(const struct process *process, int tid)
{
	for (int i = 0, at = tid; i < THREADS && at != NONE; i++) {
		at = process->owners[at - 1];
		if (at == tid)
			return true;
	}
	return false;
}

static void test_just_the_threads_that_wait_for_themselves_are_deadlocked(void **state)
{
	struct fuzz fuzz = { .state = 1 };

	(void)state;
	for (int round = 0; round < 1000; round++) {
		struct process process = { 0 };
		unsigned listed[THREADS + 1] = { 0 };
		json_t *cycle, *tid;
		size_t i, j;

		for (i = 0; i < THREADS; i++)
			process.owners[i] = fuzz_below(&fuzz, THREADS + 1);

		cleanup(json_decrefp) json_t *report = process_report(&process);
		json_array_foreach(json_object_get(json_object_get(report, "locks"), "deadlocks"),
				   i, cycle)
			json_array_foreach(cycle, j, tid)
				listed[json_integer_value(tid)]++;
		for (i = 1; i <= THREADS; i++)
			assert_int_equal(listed[i], process_leads_back(&process, i));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_wait_names_its_owner),
		cmocka_unit_test(test_a_cycle_is_listed_once_without_those_that_wait_for_it),
		cmocka_unit_test(test_a_cycle_that_does_not_last_is_no_deadlock),
		cmocka_unit_test(test_what_was_not_analysed_is_said),
		cmocka_unit_test(test_just_the_threads_that_wait_for_themselves_are_deadlocked),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
