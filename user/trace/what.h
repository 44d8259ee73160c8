/* The settings, written as options again. The results are malloc'ed. */
#pragma once

#include "trace/settings.h"

/* Options that lead to these settings, with `separator` between them. */
char *trace_settings_text(const struct trace_settings *settings, const char *separator);

char *method_rule_text(const struct method_rule *rule);
