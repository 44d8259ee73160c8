/* Where CoreCLR is probed. A site that is not unique turns its feature off. */
#pragma once

#include "runtime/runtime.h"

void clr_find_sites(struct binary *binary, struct runtime_build *common);
void clr_follow_code(struct binary *binary, struct runtime_build *common);
void clr_follow_events(struct binary *binary, struct runtime_build *common);
void clr_follow_compilations(struct binary *binary, struct runtime_build *common);
