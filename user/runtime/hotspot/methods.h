/* A Java method's names and lines. */
#pragma once

#include <jansson.h>

#include "runtime/hotspot/jvm.h"

#define LINE_TABLE_BYTES_MAX (32 << 10)
#define NO_BYTECODE (-2) /* -1 is the JVM's own index for the entry of a method */

struct method {
	uint64_t address;
	uint64_t body; /* the ConstMethod */
	uint64_t code, code_size;
	bool is_native;
};

/* False unless there is a method at `address`. */
bool method_read(const struct jvm *jvm, struct memory *memory, uint64_t address,
		 struct method *ret);

/* Sets a frame's name, file and line. False, with nothing set, if its name cannot be read. */
bool method_describe(const struct jvm *jvm, struct memory *memory, uint64_t address,
		     int32_t bytecode_index, json_t *json);
