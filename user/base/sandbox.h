/* What a forked child gives up before it parses a target's bytes. */
#pragma once

#include "base/bytes.h"
#include "base/descriptors.h"
#include "base/file.h"

/* No account has it, so no other process can signal or trace such a child. */
#define SANDBOX_ID 2147483646

/*
 * Closes all descriptors but stderr and `kept`, drops every privilege and all means to open
 * anything, and bounds the memory and the output. The child then dies with the thread that forked
 * it. It ends if that fails.
 */
void sandbox_enter(fd_list *kept);

/* It need free nothing. What it writes is as hostile as what it has read. */
typedef bool sandbox_job(void *context, struct bytes *out);

/*
 * Runs the job in such a child, for up to 30 s, and gives a copy of what it wrote. -EAGAIN if no
 * child could be started; -EBADMSG if it failed, crashed or took too long.
 */
int sandbox_run(sandbox_job *job, void *context, fd_list *kept, struct file_view *ret);
