/* What a JVM says on its fatal paths, and the cause that follows from it. */
#pragma once

#include "runtime/hotspot/build.h"

/* A zeroed one has heard nothing. */
struct last_words {
	char *shortage; /* the message of the last OutOfMemoryError */
	uint32_t shortage_tid;
	bool ends_of_shortage;

	bool has_error;
	uint32_t error_id;
	char *error;
};

void last_words_deinit(struct last_words *words);
void last_words_hear(struct last_words *words, const struct hotspot_build *build,
		     const struct rec_probe *hit, struct memory *copied);
void last_words_explain(const struct last_words *words, const struct rec_death *death,
			json_t *cause);

/* For a death that no probe saw, as in a core: refines an abort by the crashed thread's frames. */
void stack_explain(const struct runtime *runtime, const frame_list *frames, json_t *cause);
