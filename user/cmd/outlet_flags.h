/* The options of `run` and `watch` that say who learns of a crash, and what they may learn. */
#pragma once

#include "watch/watcher.h"

/* It takes those from OPTION_LOG_FORMAT to OPTION_READ_GROUP. A usage error is logged. */
int outlet_parse(const char *command, int option, const char *value, struct watch_options *options);

/* Call it after the last option. A conflict is a usage error, and is logged. */
int outlet_check(const char *command, const struct watch_options *options);
