/* A crash handler ends with a signal of its own, and that is the only one that a core names. */
#pragma once

#include "compose/scene.h"
#include "core/dump.h"

/* What is left of it, since a crash handler may overwrite it. */
enum first_fault {
	FIRST_FAULT_KNOWN,
	FIRST_FAULT_PLACE_ONLY,
	FIRST_FAULT_LOST,
};

/* If the death began with a handled fault, puts that in place of the capture's last signal. */
enum first_fault first_fault_find(const struct dump *dump, struct scene *scene);
