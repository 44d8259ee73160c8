/* What a forked child gives up before it parses a target's bytes. */
#pragma once

#include "base/descriptors.h"

/* No account has it, so no other process can signal or trace such a child. */
#define SANDBOX_ID 2147483646

/*
 * Closes all descriptors but stderr and `kept`, drops every privilege and all means to open
 * anything, and bounds the memory and the output. The child then dies with the thread that forked
 * it. It ends if that fails.
 */
void sandbox_enter(fd_list *kept);
