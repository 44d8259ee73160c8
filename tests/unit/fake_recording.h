/* A model of perf's recording, and the dump that names its code. */
#pragma once

#include "base/bytes.h"
#include "fake_dump.h"

#define CODE 0x40000000ULL
#define LIBRARY (CODE - 0x3000)
#define FEATURE_TEXT "a feature"

struct bytes recording_make(bool is_packed);
void dump_make(const struct dump_folder *folder);
