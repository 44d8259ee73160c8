/* HotSpot, the JVM of OpenJDK 8, 11, 17, 21 and 25. */
#pragma once

#include "runtime/runtime.h"

extern const struct runtime_ops hotspot_ops;
