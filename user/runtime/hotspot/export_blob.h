/* Gives a sink one blob of the code cache: its name, its instructions and its lines. */
#pragma once

#include "runtime/code_sink.h"
#include "runtime/hotspot/code.h"

/*
 * `origin` has the time and the thread, and the kind that a compiler's method is to count as.
 * False, with nothing given, for a compiler's buffer; and for an unreadable method unless `is_sure`
 * that there is one.
 */
bool blob_export(const struct jvm *jvm, struct memory *memory, const struct blob *blob,
		 struct code_record origin, bool is_sure, struct code_sink *sink);

/* Gives code that has only a name. `origin` has all but its bytes. */
void stub_export(struct memory *memory, struct code_record origin, struct code_sink *sink);
