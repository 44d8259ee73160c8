/* What BPF copies of Mono's memory: all that the readers in this folder go on to read. */
#pragma once

#include "runtime/mono/build.h"

/* Fills the build's book and its list of probe sites. */
void mono_write_recipes(struct mono_build *build);
