/* A child process that opens files for a sandboxed one. It parses nothing, and can be killed. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/descriptors.h"

/* Runs in the broker. `request` is hostile. Returns a descriptor. */
typedef int broker_opener(const void *context, const char *request);

struct broker {
	pid_t pid;
	int socket; /* the client's */
};

/* The broker has only stderr and `kept` open. */
int broker_start(broker_opener *opener, const void *context, fd_list *kept, struct broker *ret);
void broker_stop(struct broker *broker);

bool fd_is_broker(int fd);

/* Returns a descriptor. One thread at a time may ask. */
int broker_open(int socket, const char *request);
