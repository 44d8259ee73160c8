#include "top/survey.h"

#include <errno.h>

#include "base/clock.h"
#include "base/descriptors.h"
#include "base/log.h"
#include "kernel/requirements.h"
#include "live/process.h"

#define POLL_US 10000
#define READY_WAIT_NS (10 * NS_PER_S)

static int survey_add_named(struct survey *survey, const pid_list *pids, census_roots *roots)
{
	vec_foreach(pid, pids) {
		uint64_t start_ticks = 0;
		cleanup(closep) int proc_fd = process_open(*pid, &start_ticks);
		struct census_root root = { *pid, census_key(*pid, start_ticks) };

		if (proc_fd < 0)
			return proc_fd;
		board_add(survey->board, root.key, *pid, proc_ticks_ns(start_ticks), proc_fd, 0);
		vec_push(roots, root);
	}
	return 0;
}

int survey_init(const struct scope *scope, struct survey *ret)
{
	const char *lack = scope->pids.count ? NULL : requirement_privileges();
	census_roots roots = { 0 };

	*ret = (struct survey){ 0 };
	if (lack)
		return log_fail(-EPERM, "cannot read the host's processes: %s", lack);
	descriptors_raise_limit();
	ret->board = board_new(&(struct board_options){ .samples = true, .ready_fd = -1 });

	int err = survey_add_named(ret, &scope->pids, &roots);
	if (!err && (scope->children || !scope->pids.count))
		ret->census = census_new(ret->board, &roots, scope->cgroup_folder);
	vec_deinit(&roots);
	return err;
}

void survey_deinit(struct survey *survey)
{
	census_free(survey->census);
	board_free(survey->board);
}

void survey_await(struct survey *survey)
{
	uint64_t deadline_ns = clock_now_ns() + READY_WAIT_NS;
	struct census *census = survey->census;

	while (census && !census_is_ready(census) && clock_now_ns() < deadline_ns) {
		census_step(census);
		usleep(POLL_US);
	}
	while (!board_is_listed(survey->board) && clock_now_ns() < deadline_ns)
		usleep(POLL_US);

	uint32_t silent = census ? census_find_silent(census) : 0;
	if (silent)
		log_line("process %u does not answer, so it may be an unlisted runtime", silent);
	else if (census && !census_is_ready(census))
		log_line("not all processes were examined in time, so some may be unlisted");
}
