/* The code in an AOT image that is no method: PLT entries and, with --aot=full, trampolines. */
#pragma once

#include "runtime/mono/aot_file.h"

/* Fills a zeroed `code` for the stub that holds `address`. -ENOENT: none does. */
int aot_stub_find(const struct aot_file *file, uint64_t address, struct mono_code *code);
