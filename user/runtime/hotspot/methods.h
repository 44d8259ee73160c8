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

struct method_names {
	uint64_t class;
	char *class_name, *name;
	char *signature, *file; /* or NULL */
};

/* `ret` is to be ended even if this fails, which it does without the class or the name. */
bool method_read_names(const struct jvm *jvm, struct memory *memory, const struct method *method,
		       struct method_names *ret);
void method_names_deinit(struct method_names *names);

/* 0 if it has none there. */
uint32_t method_find_line(const struct jvm *jvm, struct memory *memory, const struct method *method,
			  uint32_t wanted);
bool method_is_one_line(const struct jvm *jvm, struct memory *memory, const struct method *method);

/* Sets a frame's name, file and line. False, with nothing set, if its name cannot be read. */
bool method_describe(const struct jvm *jvm, struct memory *memory, uint64_t address,
		     int32_t bytecode_index, json_t *json);
