/* The definitions shared with BPF, with the types that they need. */
#pragma once

#include <linux/types.h>

#include "host.h"
#include "recipe.h"
#include "records.h"
#include "tally.h"
#include "tracing.h"
