/* Where the memory went, in the report of an OOM kill. */
#pragma once

#include "compose/scene.h"

/* Call it once the report has its memory and its counters. */
void compose_oom(const struct scene *scene, json_t *report);
