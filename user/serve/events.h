/* The stream of server-sent events. */
#pragma once

#include "serve/site.h"

/* `pid`, which may be NULL, names the process whose counters are sent too. */
struct reply events_answer(struct site *site, const char *pid);
