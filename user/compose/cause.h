/* Finds the first event of a death, and the crashed thread as it was then. */
#pragma once

#include "compose/scene.h"

struct crash {
	json_t *cause;
	uint64_t time_ns;
	bool has_recovered; /* it is no crash after all */
	bool has_thread;    /* false after SIGKILL */
	struct rec_thread thread;
	struct walk walk;
};

void crash_init(struct scene *scene, struct crash *ret);
void crash_deinit(struct crash *crash);
