/* A report's threads: the crashed one first, then the others by tid. */
#pragma once

#include "compose/cause.h"

/* `ret_whole` tells whether every stack was walked to its root with no hole. */
json_t *compose_threads(struct scene *scene, const struct crash *crash, bool *ret_whole);
