/* The runtimes in a scope, found and read through /proc alone: with no BPF and no probe. */
#pragma once

#include "scope/scope.h"
#include "top/census.h"

struct survey {
	struct board *board;
	struct census *census; /* NULL if the scope is only pids */
};

/* A scope that names nothing is the host. Logs its failure. */
int survey_init(const struct scope *scope, struct survey *ret);
void survey_deinit(struct survey *survey);

/* Waits some seconds for the board to have them all, and logs it if some may be missing. */
void survey_await(struct survey *survey);
