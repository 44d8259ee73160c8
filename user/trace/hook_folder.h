/* A folder with the hook library and its plan, from which the command's runtimes load it. */
#pragma once

#include "base/alloc.h"
#include "trace/settings.h"

struct hook_folder {
	char *path;
	int library_fd, plan_fd;
	uint64_t site_offset;  /* in the library's file */
	const char *stays_for; /* who needs the library after jitscope's end, or NULL */
};

/* Logs its failure. */
int hook_folder_new(const struct trace_settings *settings, struct hook_folder **ret);

/* Removes the folder, unless the library stays. */
void hook_folder_free(struct hook_folder *folder);
DEFINE_CLEANUP(struct hook_folder *, hook_folder_free)

/* Sets the variables that make Mono and a JVM load it. For the command's own process. */
void hook_folder_export(const struct hook_folder *folder);

/* Lets the thread go on that waits with this ticket. */
void hook_folder_return_ticket(const struct hook_folder *folder, uint64_t ticket);
