/* What a sample's sandboxed worker has to ask its broker about the living process. */
#pragma once

#include "live/sample.h"

/* The broker's side. */
int sample_serve(const void *context, const char *request);

/* The worker's side. `context` is the sample, and `mapping` one of its own. */
int sample_open_file(void *context, const struct mapping *mapping);
bool sample_has_run_on(void *context, const struct rec_thread *thread);

/* The copied threads that are not known to live still. `tids` starts empty. */
void sample_list_ended(const struct sample *sample, pid_list *tids);
