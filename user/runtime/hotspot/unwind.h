/* Steps out of the code that a JVM generates, none of which has unwind rules. */
#pragma once

#include "runtime/hotspot/callers.h"
#include "runtime/hotspot/methods.h"
#include "target/step.h"

/* The slots of an interpreted frame, in bytes from its frame pointer. */
#define INTERPRETED_SENDER_SP (-8)
#define INTERPRETED_METHOD (-24)

static inline int interpreted_position_slot(const struct jvm *jvm)
{
	return jvm->build->major == 8 ? -56 : -64;
}

struct settled_address;

/* A zeroed one with its view set is ready. */
struct unwinder {
	const struct jvm_view *view;
	struct settled_address *settled;

	/* The JVM's record of the last call from native code into Java that a walk has passed. */
	uint32_t wrapper_tid;
	uint64_t wrapper;
};

void unwinder_deinit(struct unwinder *unwinder);

/*
 * For an interpreted frame, the step's detail is the method and the bytecode index. For a
 * deoptimized one, its position is the address that the frame was at.
 */
enum step_result unwinder_step(struct unwinder *unwinder, struct step *step);

/* Sets `step` to the frame above `sp` at which Java code last called out, if the JVM noted one. */
bool unwinder_resume(struct unwinder *unwinder, const struct rec_thread *thread, uint64_t sp,
		     struct step *step);

/* The parts of unwinder_step(). They set `ret` to the caller's registers. */
bool interpreter_find_caller(struct unwinder *unwinder, struct step *step, struct regs *ret);
void interpreter_forget(struct unwinder *unwinder);
bool compiled_find_caller(const struct jvm_view *view, const struct blob *blob, struct step *step,
			  struct regs *ret);
bool stub_find_caller(const struct jvm_view *view, const struct blob *blob, struct step *step,
		      struct regs *ret);

/* The bytecode index that an interpreted frame's saved `position` stands for. */
bool interpreter_position_index(const struct jvm *jvm, const struct method *method,
				uint64_t position, uint64_t *ret);
