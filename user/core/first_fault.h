/* A crash handler ends with a signal of its own, and that is the only one that a core names. */
#pragma once

#include "compose/scene.h"
#include "core/dump.h"

/* If the death began with a handled fault, puts that in place of the capture's last signal. */
void first_fault_find(const struct dump *dump, struct scene *scene);
