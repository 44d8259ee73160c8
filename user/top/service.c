#include "top/service.h"

#include <errno.h>

#include "base/log.h"
#include "report/selection.h"
#include "top/survey.h"

bool service_has_entry(const char *pattern, const struct board_entry *entry)
{
	const struct counter_set *set = entry->reading->set;

	return !pattern || service_matches(pattern, set->service, set->home);
}

int service_select(const char *pattern, pid_list *pids)
{
	cleanup(survey_deinit) struct survey survey;
	cleanup(board_entries_deinit) board_entries entries = { 0 };
	int err = survey_init(&(struct scope){ .pids = *pids }, &survey);

	if (err)
		return err;
	survey_await(&survey);
	board_list(survey.board, &entries);
	pids->count = 0;
	vec_foreach(entry, &entries)
		if (entry->state != STATE_ENDED && service_has_entry(pattern, entry))
			vec_push(pids, entry->pid);
	return pids->count ? 0
			   : log_fail(-ESRCH,
				      "no running process is of the service '%s'; see "
				      "'jitscope ps'",
				      pattern);
}
