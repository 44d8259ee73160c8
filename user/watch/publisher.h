/* Finishes reports, stores them, and tells the command about them. Any thread may publish. */
#pragma once

#include <pthread.h>
#include <stdint.h>

#include "base/shared.h"
#include "board/board.h"
#include "watch/crash_hook.h"
#include "watch/crash_log.h"
#include "watch/keeper.h"

enum report_stage {
	REPORT_EARLY, /* its process has yet to end */
	REPORT_HUNG,  /* and has taken too long over it */
	REPORT_FINAL,
	REPORT_SNAPSHOT, /* no death; an exit status may be added later, with no notice */
};

struct report_notice {
	json_t *report; /* it changes no more once it is final */
	enum report_stage stage;
	const struct rec_process *process;
	const char *path; /* NULL if it could not be stored, which has been logged */
	bool is_in_journal;
};

struct publisher {
	struct store *store; /* NULL if no reports are wanted */
	bool private;
	void (*notify)(void *context, const struct report_notice *notice); /* one call at a time */
	void *context;
	pthread_mutex_t lock;
	struct board *board; /* which is told too; or NULL */
	enum log_format log_format;
	struct crash_hook *hook; /* or NULL */
	struct keeper *keeper;	 /* it comes with the store */
};

/*
 * Adds the format, id and fingerprint. `serial` tells a process's reports apart: the number of its
 * deaths before an exec, or a snapshot's time.
 */
void publisher_seal(struct publisher *publisher, const struct rec_process *process, uint64_t serial,
		    json_t *report);

/* Call it once for each death, with its sealed report. False if that is not to be published. */
bool publisher_admit(struct publisher *publisher, const json_t *report);

/* `was_told` if it was published before, as hung. */
void publisher_publish(struct publisher *publisher, const struct rec_process *process,
		       enum report_stage stage, bool was_told, json_t *report);

/* Waits for the programs of --on-crash, and starts no more. */
void publisher_end_hook(struct publisher *publisher);
