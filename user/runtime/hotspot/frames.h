/* Names the frames in a JVM's generated code. */
#pragma once

#include <jansson.h>

#include "runtime/hotspot/view.h"
#include "unwind/frame.h"

/* What the frames that were described lack. */
struct frame_losses {
	bool names, frozen;
};

/* Appends a copy of `common` for each method at the frame, innermost first. */
void frames_describe(const struct jvm_view *view, const struct frame *frame, const json_t *common,
		     json_t *frames, struct frame_losses *losses);
