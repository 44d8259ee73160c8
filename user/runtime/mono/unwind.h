/* Steps through Mono's generated code, and through the calls that its signal handlers forge. */
#pragma once

#include "base/bytes.h"
#include "runtime/mono/code.h"
#include "target/step.h"

/* Runs the code's unwind rules up to `offset`, which lies inside the frame's instruction. */
enum step_result mono_unwind_step(const struct mono_code *code, uint64_t offset, struct step *step);

/* Takes every register from the MonoContext at that address. */
bool mono_context_read(struct memory *memory, uint64_t context, struct regs *ret);

/* See runtime_ops.repair. */
void mono_unwind_repair(const struct rec_thread *thread, uint64_t callee_sp, struct step *step);

/* Appends the code's rules as plain DWARF has them. False if they are damaged. */
bool mono_unwind_write_rules(const struct mono_code *code, struct bytes *out);
