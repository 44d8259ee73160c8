/* Steps out of managed frames, and describes them. These are operations of runtime.h. */
#pragma once

#include "runtime/coreclr/view.h"

enum step_result clr_step(struct clr_view *view, struct step *step);
bool clr_resume(struct clr_view *view, const struct rec_thread *thread, uint64_t sp,
		struct step *step);
bool clr_dispatches(struct clr_view *view, uint64_t address);
bool clr_describe_frame(struct clr_view *view, const struct frame *frame, const json_t *common,
			json_t *frames);
