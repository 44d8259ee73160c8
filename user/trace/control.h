/*
 * The socket by which `trace set` and `trace show` reach a watcher. A request is a JSON object. The
 * answer is another, on one line, and then for `show` a trace file.
 */
#pragma once

#include <jansson.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "trace/engine.h"

#define CONTROL_FOLDER "/run/jitscope"
#define CONTROL_NAME "watcher-%u"

static inline struct sockaddr_un control_address(uint32_t pid)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };

	snprintf(address.sun_path, sizeof(address.sun_path), CONTROL_FOLDER "/" CONTROL_NAME, pid);
	return address;
}

struct control;

/* Serves it on a thread of its own. A watcher goes on without one, so NULL is only logged. */
struct control *control_new(struct engine *engine);
void control_free(struct control *control);
