/* Java bytecode that the JVM has verified, as far as finding a method's returns needs. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct bytecode {
	uint32_t size;
	bool returns;
	bool jumps_to_start;
};

struct bytecode bytecode_decode(const uint8_t *code, uint32_t at);
