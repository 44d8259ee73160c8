/* A small made-up core: two threads, of which the first is in a signal handler. */
#pragma once

#include <elf.h>
#include <stddef.h>
#include <stdint.h>

#define PAGE ((size_t)4096)
#define PID 100
#define CODE 0x400000
#define ALTERNATE 0x600000
#define STACK 0x700000
#define FRAME (ALTERNATE + 0x400)

enum {
	NOTES,
	CODE_SEGMENT,
	ALTERNATE_SEGMENT,
	STACK_SEGMENT,
	SEGMENTS
};

struct sample {
	Elf64_Ehdr header;
	Elf64_Phdr segments[SEGMENTS];
	uint8_t notes[1400];
	uint8_t alternate[PAGE];
	uint8_t stack[PAGE];
};

extern struct sample sample;

/* Fills `sample`, once. It has the form of cmocka's group setup. */
int make_sample(void **state);
