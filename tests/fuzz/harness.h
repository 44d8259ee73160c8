/* What a fuzz target defines, and what it may use. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "../unit/fixture.h"

/* Called once: loads what all runs share, and gives each valid input to harness_seed(). */
void harness_prepare(void);

/* Called for each input, whose allocation ends at `size`. */
void harness_run(const uint8_t *data, size_t size);

/* Writes a seed into the folder that JITSCOPE_SEEDS names, if it is set. */
void harness_seed(const void *data, size_t size);

/* For a target whose first byte chooses among its parsers. */
void harness_seed_kind(uint8_t kind, const void *data, size_t size);

void harness_seed_fixture(const char *runtime, const char *name);

/*
 * For LLVMFuzzerCustomMutator(), where the input is full of offsets or addresses: changes it, but
 * moves nothing. Some words become addresses inside it, taking its start to be at `base`.
 */
size_t harness_mutate_in_place(uint8_t *data, size_t size, unsigned seed, uint64_t base);

/* libFuzzer's own mutator, for which it has no C header. */
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t size_max);

/* A folder of this run's own, which is removed at a clean exit. */
const char *harness_folder(void);
void harness_empty_folder(void);

/* A stream whose output is dropped. */
FILE *harness_sink(void);

/* Ends the run as a find if a parser broke its promise. */
#define require(condition) ((condition) ? (void)0 : harness_fail(__FILE__, __LINE__, #condition))

void harness_fail(const char *file, int line, const char *condition) __attribute__((noreturn));
