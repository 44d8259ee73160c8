/* HotSpot's threads: their names and states, and the locks that they wait for. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/json.h"
#include "fake_jvm.h"
#include "runtime/hotspot/locks.h"
#include "runtime/hotspot/threads.h"

#define LOCK_CLASS "java/util/concurrent/locks/ReentrantLock$NonfairSync"
#define OWNER_ANONYMOUS 1

static void check_member(struct fake_jvm *fake, const struct fake_thread *thread, const char *key,
			 const char *expected)
{
	cleanup(json_decrefp) json_t *json = json_object();

	thread_describe(&fake->view, &thread->kernel, json);

	const json_t *member = json_object_get(json, key);
	cleanup(freep) char *text = json_dumps(member, JSON_ENCODE_ANY | JSON_SORT_KEYS);
	assert_string_equal(json_string_value(member) ?: text ?: "(none)", expected);
}

static void test_a_thread_has_its_name_id_and_state(void **state)
{
	(void)state;
	foreach_jdk(fake) {
		struct fake_thread *thread = &fake->threads[1];

		check_member(fake, thread, "name", "worker 1");
		check_member(fake, thread, "managed_id", "12");
		check_member(fake, thread, "runtime_state", "RUNNABLE");
		check_member(fake, thread, "virtual_thread", "(none)");
		fake_set_status(fake, thread->object, 0x2a1);
		check_member(fake, thread, "runtime_state", "TIMED_WAITING (parking)");
		fake_set_status(fake, thread->object, 0x123);
		check_member(fake, thread, "runtime_state", "(none)");
		if (fake->major < 21)
			continue;
		fake_mount(fake, thread);
		check_member(fake, thread, "virtual_thread", "{\"id\": 77, \"name\": \"job\"}");
	}
}

static void test_a_thread_is_matched_by_its_stack(void **state)
{
	(void)state;
	foreach_jdk(fake) {
		struct rec_thread thread = fake->threads[1].kernel;

		thread.regs[DWARF_SP] = thread.stack_start - 8; /* it has overflowed */
		assert_int_equal(thread_find_record(&fake->view, &thread), fake->threads[1].record);
		thread.thread_pointer = fake->threads[2].kernel.thread_pointer;
		assert_int_equal(thread_find_record(&fake->view, &thread), fake->threads[1].record);
		thread.ns_tid++; /* a later thread on that stack */
		assert_int_equal(thread_find_record(&fake->view, &thread), 0);
	}
}

static void test_a_name_that_changes_in_a_collection_is_not_trusted(void **state)
{
	(void)state;
	foreach_jdk(fake) {
		struct fake_thread *thread = &fake->threads[0];

		fake_set_reference(fake, thread->object + JAVA_NAME, fake_string(fake, u"other"));
		check_member(fake, thread, "name", "other");
		heap_put(fake->heap, fake->is_collecting, 1, 1);
		assert_true(thread_list_update(&fake->list, &fake->jvm, fake->heap->memory));
		check_member(fake, thread, "name", "worker 0");
		check_member(fake, thread, "name_source", "cache");
		thread->kernel.ns_tid = 999;
		check_member(fake, thread, "name", "(none)");
		check_member(fake, thread, "name_source", "kernel");
	}
}

static void test_a_list_that_loops_leaves_the_last_good_one(void **state)
{
	cleanup(fake_jvm_freep) struct fake_jvm *fake = fake_jvm_new(8);

	(void)state;
	fake_set(fake, fake->threads[0].record, "::_next", fake->threads[1].record);
	assert_false(thread_list_update(&fake->list, &fake->jvm, fake->heap->memory));
	assert_int_equal(fake->list.by_stack.count, FAKE_THREADS);
}

/* What the first thread waits for, as "kind class owner", where the owner is an index or a name. */
static void check_wait(struct fake_jvm *fake, const char *expected)
{
	cleanup(address_list_deinit) address_list records = { 0 };
	struct runtime_wait wait;
	char index[2] = "";

	assert_true(thread_records_read(&fake->jvm, fake->heap->memory, &records));

	bool is_read = locks_find_wait(&fake->view, &records, fake->threads[0].record, &wait);
	cleanup(freep) char *class_name = wait.class_name, *owner_name = wait.owner_name;
	for (int i = 0; i < FAKE_THREADS; i++)
		if (wait.owner == fake->threads[i].record)
			index[0] = '0' + i;

	const char *dot = class_name ? strrchr(class_name, '.') : NULL;
	cleanup(freep) char *text = xasprintf("%s %s %s", wait.kind ?: "", dot ? dot + 1 : "?",
					      *index ? index : owner_name ?: "-");
	assert_string_equal(!is_read ? "unread" : wait.kind ? text : "nothing", expected);
}

static uint64_t block_on(struct fake_jvm *fake, uint64_t object, const struct fake_thread *owner)
{
	uint64_t monitor = fake_monitor(fake, object, owner);

	fake_set_status(fake, fake->threads[0].object, THREAD_STATUS_BLOCKED);
	fake_set(fake, fake->threads[0].record, "::_current_pending_monitor", monitor);
	return monitor;
}

static void test_a_monitor_has_its_owner(void **state)
{
	(void)state;
	foreach_jdk(fake) {
		uint64_t cart = fake_object(fake, fake->shop_class, 16);

		check_wait(fake, "nothing");
		block_on(fake, cart, &fake->threads[2]);
		check_wait(fake, "monitor Cart 2");
		block_on(fake, cart, NULL);
		check_wait(fake, "monitor Cart -");
		block_on(fake, cart, &fake->threads[0]);
		check_wait(fake, "nothing");
		fake_set(fake, fake->threads[0].record, "::_current_pending_monitor", 8);
		check_wait(fake, "unread");
	}
}

static void test_an_owner_may_have_locked_before_there_was_a_monitor(void **state)
{
	(void)state;
	foreach_jdk(fake) {
		uint64_t cart = fake_object(fake, fake->shop_class, 16);
		uint64_t monitor = block_on(fake, cart, NULL), slot = fake->threads[1].stack + 8;

		fake_set(fake, monitor, "::_owner", fake->major == 25 ? OWNER_ANONYMOUS : slot);
		fake_set(fake, monitor, "::_stack_locker", slot);
		check_wait(fake, "monitor Cart 1");
		if (fake->major < 21)
			continue;

		/* Both have it in their second slot, but the first has popped that. */
		uint64_t stack = fake_offset(fake, "::_lock_stack");
		uint64_t second = stack + fake_offset(fake, "::_base[0]") + 8;
		fake_set(fake, monitor, "::_owner", OWNER_ANONYMOUS);
		fake_set(fake, monitor, "::_stack_locker", 0);
		for (int i = 1; i <= 2; i++) {
			heap_put_u64(fake->heap, fake->threads[i].record + second, cart);
			fake_set(fake, fake->threads[i].record + stack, "LockStack::_top",
				 second + 8 * (i - 1));
		}
		check_wait(fake, "monitor Cart 2");
	}
}

static void test_a_waiter_wants_its_monitor_only_once_it_is_notified(void **state)
{
	(void)state;
	foreach_jdk(fake) {
		uint64_t cart = fake_object(fake, fake->shop_class, 16);

		fake_set(fake, fake->threads[0].record, "::_current_waiting_monitor",
			 fake_monitor(fake, cart, &fake->threads[1]));
		fake_set_status(fake, fake->threads[0].object, 0x191);
		check_wait(fake, "nothing");
		fake_set_status(fake, fake->threads[0].object, THREAD_STATUS_BLOCKED);
		check_wait(fake, "monitor Cart 1");
	}
}

static void park_on(struct fake_jvm *fake, uint64_t blocker)
{
	fake_set_status(fake, fake->threads[0].object, 0x291);
	fake_set_reference(fake, fake->threads[0].object + JAVA_BLOCKER, blocker);
}

static void test_a_parked_thread_waits_only_for_what_can_be_owned(void **state)
{
	(void)state;
	foreach_jdk(fake) {
		park_on(fake, fake_synchronizer(fake, LOCK_CLASS, fake->threads[1].object));
		check_wait(fake, "lock ReentrantLock$NonfairSync 1");
		park_on(fake,
			fake_synchronizer(fake, LOCK_CLASS, fake_thread_object(fake, u"gone", 5)));
		check_wait(fake, "lock ReentrantLock$NonfairSync gone");
		park_on(fake, fake_synchronizer(fake, LOCK_CLASS, 0));
		check_wait(fake, "lock ReentrantLock$NonfairSync -");
		park_on(fake, fake_synchronizer(fake, "java/util/concurrent/Semaphore$Sync", 0));
		check_wait(fake, "nothing");
		park_on(fake, fake_object(fake, fake->shop_class, 24));
		check_wait(fake, "nothing");
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_thread_has_its_name_id_and_state),
		cmocka_unit_test(test_a_thread_is_matched_by_its_stack),
		cmocka_unit_test(test_a_name_that_changes_in_a_collection_is_not_trusted),
		cmocka_unit_test(test_a_list_that_loops_leaves_the_last_good_one),
		cmocka_unit_test(test_a_monitor_has_its_owner),
		cmocka_unit_test(test_an_owner_may_have_locked_before_there_was_a_monitor),
		cmocka_unit_test(test_a_waiter_wants_its_monitor_only_once_it_is_notified),
		cmocka_unit_test(test_a_parked_thread_waits_only_for_what_can_be_owned),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
