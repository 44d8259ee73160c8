/*
 * Answers what BPF tells of strangers: which files are runtimes, and which roots to hold. That can
 * block on a target's file system, so it is done on threads of its own.
 */
#pragma once

#include "watch/files.h"
#include "watch/roots.h"

struct discovery;

/* `changed_fd` is an eventfd, which is written when it becomes idle while that is awaited. */
struct discovery *discovery_new(struct kernel *kernel, struct files *files, struct roots *roots,
				int changed_fd);

/* Only for one that is idle. */
void discovery_free(struct discovery *discovery);

/* Takes a record with no process key. */
void discovery_post(struct discovery *discovery, const struct rec_head *record, size_t size);

/* Has BPF look for a runtime in a running process. True if it is a stranger, and has none. */
bool discovery_examine(struct discovery *discovery, uint32_t pid);

/* Call it each second. */
void discovery_tick(struct discovery *discovery);

bool discovery_is_idle(struct discovery *discovery);

/* Drops the work that has not begun, and takes no more. */
void discovery_stop(struct discovery *discovery);
