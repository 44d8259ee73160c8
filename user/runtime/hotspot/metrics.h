/* A JVM's metrics, with OpenTelemetry's names where it has one. */
#pragma once

#include "counters/series.h"

extern const struct family jvm_raw_family;

void jvm_add_metrics(const struct measures *measures, struct series *series);
