/* Sorts a report's threads into groups with equal stacks, and their names into families. */
#pragma once

#include <jansson.h>

#include "base/vec.h"

struct thread_group {
	VEC(const json_t *) threads; /* never empty; in the report's order */
	size_t first_index;
	size_t waiters; /* for locks that its thread holds; then it has only one */
	unsigned rank;
};

typedef VEC(struct thread_group) thread_group_vec;

/*
 * Groups all threads but `except`. Those of a group wait for the same lock, and in a snapshot
 * they also agree in state. Deadlocked threads come first, then owners of awaited locks, the main
 * thread, those that moved or were busy, those in managed code, and the rest; within each part,
 * the largest group first.
 */
void thread_groups_find(const json_t *report, const json_t *except, thread_group_vec *groups);
void thread_groups_deinit(thread_group_vec *groups);

/* Names that differ only in their numbers, labelled by what they start with: "worker-*". */
struct name_family {
	char *label;
	size_t count;
};

typedef VEC(struct name_family) name_family_vec;

/* The largest family is first. */
void name_families_find(const struct thread_group *group, name_family_vec *families);
void name_families_deinit(name_family_vec *families);
