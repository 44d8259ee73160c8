/* Names walked frames, and lists each cycle once. */
#pragma once

#include "compose/scene.h"

json_t *compose_frames(struct scene *scene, const frame_list *frames);

/* Frees scene->known_frames. */
void compose_frames_forget(struct scene *scene);
