/* The board's list, for processes that no thread ever reads. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <fcntl.h>

#include "board/gauge.h"
#include "runtime/runtime.h"

static void silent_processes_of_one_name_stay_apart(void **state)
{
	cleanup(board_freep) struct board *board =
		board_new(&(struct board_options){ .ready_fd = -1 });
	cleanup(closep) int proc_fd = open("/proc/self", O_DIRECTORY | O_CLOEXEC);
	cleanup(board_entries_deinit) board_entries entries = { 0 };

	(void)state;
	board_add(board, 1, getpid(), 0, proc_fd, 0);
	board_add(board, 2, getpid(), 0, proc_fd, 0);
	vec_foreach(gauge, &board->gauges)
		(*gauge)->added_ns = 1;
	board_list(board, &entries);

	assert_int_equal(entries.count, 2);
	vec_foreach(entry, &entries) {
		assert_int_equal(entry->state, STATE_STALLED);
		assert_int_equal(entry->replica, entry - entries.items);
		assert_string_equal(counter_set_runtime_name(entry->reading->set), "unknown");
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(silent_processes_of_one_name_stay_apart),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
