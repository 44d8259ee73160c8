/* The route /metrics. */
#pragma once

#include "serve/site.h"

/* `accept` is the request's header, or NULL. */
struct reply metrics_answer(struct site *site, const char *accept);
