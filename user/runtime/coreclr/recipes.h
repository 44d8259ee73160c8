/* What BPF copies of a CoreCLR, and how it words its events. */
#pragma once

#include "runtime/coreclr/build.h"

void clr_write_recipes(struct clr_build *build);
