/* The frames of a mounted virtual thread that still lie in the heap, in a list of chunks. */
#pragma once

#include "runtime/hotspot/view.h"
#include "target/frame.h"

/*
 * Appends those of the carrier `record`, innermost first. False if that stopped before the last, or
 * if the carrier no longer runs the continuation that its stack names.
 */
bool frozen_read_frames(const struct jvm_view *view, uint64_t record, uint64_t on_stack,
			frame_list *frames);
