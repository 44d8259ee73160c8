/* Trace files that are written and read again: whole, damaged, and crafted. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <string.h>
#include <sys/mman.h>

#include "base/file.h"
#include "event/wording.h"
#include "fuzz.h"
#include "trace/chrome.h"
#include "trace/listing.h"
#include "trace/reader.h"
#include "trace/writer.h"

#define EVENTS 300

struct made_event {
	struct trace_event head;
	char text[EVENT_TEXT_MAX];
};

/* Random bytes, but for the size, the tracepoint, and the time, which is its number. */
static struct made_event event_make(uint64_t number)
{
	struct fuzz fuzz = { .state = number + 1 };
	struct made_event event;

	for (size_t i = 0; i < sizeof(event); i++)
		((uint8_t *)&event)[i] = fuzz_next(&fuzz);
	event.head.time_ns = number;
	event.head.tid %= 3;
	event.head.point %= POINT_COUNT;
	event.head.text_size %= number % 10 ? 40 : EVENT_TEXT_MAX + 1;
	return event;
}

static struct file_view file_make(void)
{
	cleanup(closep) int fd = memfd_create("trace", 0);
	struct writer *writer = writer_new(fd, "none");
	struct trace_source sources[] = { { 1, 1, "{\"pid\":7,\"boot_time_ns\":0}" },
					  { 2, 1,
					    "{\"pid\":8,\"boot_time_ns\":0,\"streams\":1}" } };
	struct file_view file;
	uint64_t unwritten = 0;

	for (uint64_t number = 0; number < EVENTS; number++) {
		struct made_event event = event_make(number);

		writer_add(writer, &sources[number % 2], &event.head);
	}
	assert_int_equal(writer_close(writer, &unwritten), 0);
	assert_int_equal(file_view_copy(fd, SIZE_MAX, &file), 0);
	return file;
}

static void assert_written(const struct trace *trace)
{
	vec_foreach(stored, &trace->events) {
		struct made_event event = event_make(stored->wall_ns);

		assert_int_equal(stored->process->pid, 7 + stored->wall_ns % 2);
		assert_int_equal(stored->size, event_size(&event.head));
		assert_memory_equal(stored->bytes, &event, stored->size);
	}
}

static void any_event_comes_back_and_prints_as_text(void **state)
{
	cleanup(file_view_deinit) struct file_view file = file_make();
	cleanup(trace_deinit) struct trace trace = { 0 };
	struct trace_damage damage;
	cleanup(freep) char *text = NULL;
	size_t size;

	(void)state;
	assert_int_equal(trace_add_file(&trace, file.data, file.size, &damage), 0);
	assert_false(damage.bytes || damage.orphans || damage.is_unended);
	assert_int_equal(trace.events.count, EVENTS);
	assert_written(&trace);

	FILE *out = open_memstream(&text, &size);
	trace_print_chrome(out, &trace);
	fflush(out);

	json_t *chrome = json_loads(text, 0, NULL);
	assert_true(json_array_size(json_object_get(chrome, "traceEvents")) >= EVENTS / 2);
	json_decref(chrome);
	trace_print_text(out, &trace);
	trace_print_json(out, &trace);
	fclose(out);
	for (size_t i = 0; i < size; i++)
		assert_true((uint8_t)text[i] >= ' ' || text[i] == '\n');
}

static void damage_is_told_and_changes_no_event(void **state)
{
	cleanup(file_view_deinit) struct file_view file = file_make();
	struct fuzz fuzz = { .state = 74 };
	size_t read = 0, rounds = 300;

	(void)state;
	for (size_t round = 0; round < rounds; round++) {
		size_t size;
		cleanup(freep) uint8_t *data = fuzz_mutate(&fuzz, file.data, file.size, &size);
		cleanup(trace_deinit) struct trace trace = { 0 };
		struct trace_damage damage;

		if (trace_add_file(&trace, data, size, &damage))
			continue;
		assert_written(&trace);
		assert_true(trace.events.count == EVENTS || damage.bytes || damage.is_unended);
		read += trace.events.count;
	}
	assert_in_range(read, rounds * EVENTS / 2, rounds * EVENTS - 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(any_event_comes_back_and_prints_as_text),
		cmocka_unit_test(damage_is_told_and_changes_no_event),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
