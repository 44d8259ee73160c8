/* A sandboxed child that answers one request after another, and keeps what it has parsed. */
#pragma once

#include "base/bytes.h"
#include "base/cursor.h"
#include "base/descriptors.h"

/* Runs in the child. `fd` came with the request, or is negative. False ends the child. */
typedef bool sandbox_handler(void *context, struct cursor *request, int fd, struct bytes *reply);

/* A zeroed one does not run. */
struct sandbox_server {
	pid_t pid;
	int socket;
};

/* The child has a copy of `context`, and dies with the calling thread. */
int sandbox_server_start(sandbox_handler *handler, void *context, int kept_fd,
			 struct sandbox_server *ret);
void sandbox_server_stop(struct sandbox_server *server);

/*
 * Replaces what `reply` holds, which is as hostile as what the child has read. False if the child
 * is gone, or took over 10 s; it must then be stopped.
 */
bool sandbox_server_ask(const struct sandbox_server *server, const struct bytes *request, int fd,
			struct bytes *reply);
