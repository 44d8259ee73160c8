/* Finishes reports, stores them, and tells the command about them. Any thread may publish. */
#pragma once

#include <pthread.h>

#include "base/shared.h"
#include "report/store.h"

enum report_stage {
	REPORT_EARLY, /* its process has yet to end */
	REPORT_HUNG,  /* and has taken too long over it */
	REPORT_FINAL,
};

struct report_notice {
	json_t *report; /* it changes no more once it is final */
	enum report_stage stage;
	const struct rec_process *process;
	const char *path; /* NULL if it could not be stored, which has been logged */
};

struct publisher {
	struct store *store;
	bool private;
	void (*notify)(void *context, const struct report_notice *notice); /* one call at a time */
	void *context;
	pthread_mutex_t lock;
};

/* Adds the format, id and fingerprint. `earlier` counts the process's deaths before an exec. */
void publisher_seal(struct publisher *publisher, const struct rec_process *process,
		    unsigned earlier, json_t *report);

void publisher_publish(struct publisher *publisher, const struct rec_process *process,
		       enum report_stage stage, json_t *report);
