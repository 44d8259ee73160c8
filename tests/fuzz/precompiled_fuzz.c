/* An assembly's ReadyToRun code: its tables, unwind info and bounds, and its methods' names. */
#include "../unit/precompiled.h"
#include "harness.h"

void harness_prepare(void)
{
	harness_seed_fixture("dotnet-8", PRECOMPILED_SAMPLE);
	harness_seed_fixture("dotnet-10", PRECOMPILED_SAMPLE);
}

void harness_run(const uint8_t *data, size_t size)
{
	precompiled_read(data, size, false);
	precompiled_read(data, size, true);
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t size_max, unsigned seed)
{
	(void)size_max;
	return harness_mutate_in_place(data, size, seed, 0);
}
