/* Names the native frames of a stored report from debug files, which are matched by build id. */
#pragma once

#include <jansson.h>

#include "native/debug_search.h"

/* Logs its own errors. */
int report_symbolize(json_t *report, const struct debug_search *search);
