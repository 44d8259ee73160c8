/* What `jitscope watch` is asked to do, by its flags and its config file. */
#pragma once

#include "cmd/features.h"
#include "cmd/settings.h"

struct watch_request {
	struct settings settings;
	struct watch_options options;
	struct scope scope;
	bool is_dry_run;
};

extern const struct syntax watch_syntax;
extern const char watch_help[];

/* Reads the config file, if the flags name one, and checks the whole. Logs what is wrong. */
int watch_request_init(const struct settings *flags, const char *operand,
		       struct watch_request *ret);
void watch_request_deinit(struct watch_request *request);

/* Logs the settings that differ and that a running watcher cannot change. */
void watch_request_tell_fixed(const struct watch_request *running,
			      const struct watch_request *wanted);
