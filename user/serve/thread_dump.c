#include "serve/thread_dump.h"

#include <string.h>

#include "base/clock.h"
#include "base/redaction.h"
#include "live/dump_command.h"

#define DUMPS_MAX 2
#define LIMIT_S 60
#define POLL_MS 100

static struct reply reply_has_ended(const struct board_entry *entry)
{
	return reply_with_error(MHD_HTTP_CONFLICT, "process %u has ended", entry->pid);
}

static struct reply dump_make(struct site *site, const struct board_entry *entry, bool as_text)
{
	cleanup(freep) char *kinds = redaction_list(0);
	cleanup(freep) char *redact = *kinds ? xasprintf("--redact=%s", kinds) : NULL;
	const char *flags[] = { as_text ? "--format=text" : "--format=json",
				site->private ? "--private" : redact, site->private ? redact : NULL,
				NULL };
	cleanup(dump_command_deinit) struct dump_command command;
	uint64_t deadline_ns = clock_now_ns() + LIMIT_S * NS_PER_S, serial = 0;
	int err = dump_command_init(entry->pid, flags, &command);

	if (err)
		return reply_with_error(MHD_HTTP_INTERNAL_SERVER_ERROR,
					"cannot run 'jitscope threads': %s", strerror(-err));
	while (!dump_command_wait(&command, POLL_MS)) {
		if (!board_await_news(site->board, &serial, 0))
			return reply_with_error(MHD_HTTP_SERVICE_UNAVAILABLE, "jitscope is ending");
		if (clock_now_ns() >= deadline_ns)
			return reply_with_error(MHD_HTTP_SERVICE_UNAVAILABLE,
						"the threads were not read within %d s", LIMIT_S);
	}
	/* Else the pid may have been another process's by the time that it was read. */
	if (!board_process_lives(site->board, entry->key))
		return reply_has_ended(entry);

	cleanup(freep) char *problem = dump_command_problem(&command);
	if (problem)
		return reply_with_error(MHD_HTTP_SERVICE_UNAVAILABLE, "%s", problem);

	off_t size = lseek(command.output_fd, 0, SEEK_END);
	return (struct reply){ MHD_HTTP_OK, as_text ? TYPE_TEXT : TYPE_JSON,
			       must_alloc(MHD_create_response_from_fd64(
				       size, take_fd(command.output_fd))) };
}

struct reply thread_dump_answer(struct site *site, const struct board_entry *entry, bool as_text)
{
	if (entry->state == STATE_ENDED)
		return reply_has_ended(entry);
	if (!slot_take(&site->dumps, DUMPS_MAX))
		return reply_with_error(MHD_HTTP_SERVICE_UNAVAILABLE,
					"%d thread dumps are under way; try again", DUMPS_MAX);

	struct reply reply = dump_make(site, entry, as_text);
	slot_give_back(&site->dumps);
	return reply;
}
