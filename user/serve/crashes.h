/* The routes under /api/v1/crashes. */
#pragma once

#include "serve/site.h"

/* `id` is empty for the list. */
struct reply crashes_answer(struct site *site, const char *id, bool as_text);
