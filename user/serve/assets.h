/* The dashboard's files, which are part of the program. */
#pragma once

#include "serve/site.h"

/* The page, whose links to the other files hold the token. */
struct reply assets_answer_page(const struct site *site);

struct reply assets_answer(const char *name);
