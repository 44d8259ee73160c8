/* Names the frames in a JVM's generated code. */
#pragma once

#include <jansson.h>

#include "runtime/hotspot/view.h"
#include "target/frame.h"

/* Appends a copy of `common` for each method at the frame. False if one has no name. */
bool frames_describe(const struct jvm_view *view, const struct frame *frame, const json_t *common,
		     json_t *frames);
