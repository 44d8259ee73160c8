/* Which request gets which answer, and who may have it: see docs/api.md. */
#pragma once

#include "serve/site.h"

/* For the port that has nothing but /metrics and /healthz. */
struct reply routes_answer_public(struct site *site, struct MHD_Connection *connection,
				  const char *path);

struct reply routes_answer(struct site *site, struct MHD_Connection *connection, const char *path);
