/* The frames of a mounted virtual thread that still lie in the heap, in a list of chunks. */
#pragma once

#include "runtime/hotspot/view.h"
#include "unwind/frame.h"

/* The continuation that a carrier runs, if it is the one that its stack names; else 0. */
uint64_t frozen_find_continuation(const struct jvm_view *view, uint64_t record, uint64_t on_stack);

/* Appends them, innermost first. False if that stopped before the last. */
bool frozen_read_frames(const struct jvm_view *view, uint64_t continuation, frame_list *frames);
