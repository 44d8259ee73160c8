/* Mono's metrics. */
#pragma once

#include "counters/series.h"

extern const struct family mono_raw_family;

void mono_add_metrics(const struct measures *measures, struct series *series);
