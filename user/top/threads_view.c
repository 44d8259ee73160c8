/* What `jitscope threads` prints for the chosen process. */
#include <string.h>

#include "live/dump_command.h"
#include "top/desk.h"
#include "top/pager.h"

struct threads {
	struct pager pager;
	struct dump_command command;
	bool has_begun, is_running, shows_all;
};

static void threads_stop(struct threads *threads)
{
	if (threads->is_running)
		dump_command_deinit(&threads->command);
	threads->is_running = false;
}

static void threads_say(struct threads *threads, enum style style, const char *words,
			const char *reason)
{
	pager_deinit(&threads->pager);
	page_add(pager_begin(&threads->pager), style, "%s%s", words, reason);
	pager_end(&threads->pager);
}

static void threads_fail(struct threads *threads, const char *reason)
{
	threads_say(threads, STYLE_WARNING, "The threads cannot be read: ", reason);
	threads_stop(threads);
}

static void threads_begin(struct threads *threads, struct desk *desk)
{
	const char *flags[] = { threads->shows_all ? "--all" : NULL, NULL };
	const struct board_entry *entry = desk_chosen_entry(desk);

	threads_stop(threads);
	threads->has_begun = true;
	if (!entry || !board_process_lives(desk->board, entry->key)) {
		threads_fail(threads, "the process has ended");
		return;
	}
	threads_say(threads, STYLE_FAINT, "Reading the threads of ", entry->reading->set->service);
	threads->is_running = true;

	int err = dump_command_init(entry->pid, flags, &threads->command);
	if (err)
		threads_fail(threads, strerror(-err));
}

static void threads_finish(struct threads *threads, struct desk *desk)
{
	cleanup(freep) char *problem = dump_command_problem(&threads->command);
	cleanup(file_view_deinit) struct file_view output = { 0 };
	int err = problem ? 0 : file_view_init(threads->command.output_fd, &output);

	/* Else the pid may have been another process's by the time that it was read. */
	if (!board_process_lives(desk->board, desk->chosen)) {
		threads_fail(threads, "the process has ended");
	} else if (problem || err) {
		threads_fail(threads, problem ?: strerror(-err));
	} else {
		fwrite(output.data, 1, output.size, pager_begin(&threads->pager)->out);
		pager_end(&threads->pager);
		threads_stop(threads);
	}
}

static bool threads_draw(void *state, struct desk *desk, size_t top, size_t height)
{
	struct threads *threads = state;

	if (!threads->has_begun)
		threads_begin(threads, desk);
	if (threads->is_running && dump_command_wait(&threads->command, 0))
		threads_finish(threads, desk);
	pager_draw(&threads->pager, top, height, 0);
	return threads->is_running;
}

static void threads_take_query(void *state, struct desk *desk, bool is_whole)
{
	if (is_whole && *desk->query && !pager_find(&((struct threads *)state)->pager, desk->query))
		desk->notice = "No line holds that.";
}

static void threads_take_key(void *state, struct desk *desk, int key, size_t height)
{
	struct threads *threads = state;

	if (key == 'a') {
		threads->shows_all = !threads->shows_all;
		threads_begin(threads, desk);
	}
	threads_take_query(state, desk, key == 'n');
	pager_take_key(&threads->pager, key, height);
}

static void threads_close(void *state)
{
	struct threads *threads = state;

	threads_stop(threads);
	pager_deinit(&threads->pager);
}

const struct view threads_view = {
	.name = "threads",
	.keys = "arrows scroll  / find  n next  a all frames  t read again  c counters  q back",
	.state_size = sizeof(struct threads),
	.draw = threads_draw,
	.take_key = threads_take_key,
	.take_query = threads_take_query,
	.close = threads_close,
};
