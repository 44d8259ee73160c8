/* The route that gives a new report of a process's threads. */
#pragma once

#include "serve/site.h"

struct reply thread_dump_answer(struct site *site, const struct board_entry *entry, bool as_text);
