/* Who waits for whom, and the cycles in that. */
#pragma once

#include "compose/scene.h"

/* Adds `locks` to the report, and `waits_for` to each of `threads` that waits. */
void compose_locks(const struct scene *scene, json_t *threads, json_t *report);
