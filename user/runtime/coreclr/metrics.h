/* CoreCLR's series on /metrics, named as OpenTelemetry's exporter for Prometheus names them. */
#pragma once

#include "counters/series.h"

extern const struct family clr_raw_family;

void clr_add_metrics(const struct measures *measures, struct series *series);
