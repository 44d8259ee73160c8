/*
 * Turns a JVM's breakpoints into entries and exits. JVMTI tells of an exit by an exception only at
 * the price of interpreting the whole thread, so each thread keeps a list of its traced calls, and
 * those whose frames are gone have ended so.
 */
#pragma once

#include <jvmti.h>

#include "link.h"

void calls_set_callbacks(const struct hook_plan *plan, jvmtiEventCallbacks *callbacks);
