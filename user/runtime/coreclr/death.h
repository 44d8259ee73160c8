/* CoreCLR's own account of a death. The stack tells which it is, so a core or no probe will do. */
#pragma once

#include "runtime/coreclr/view.h"

/* What the probe on the runtime's fatal errors was told. */
struct fatal_error {
	uint64_t time_ns; /* 0 if there was none */
	uint32_t status;
	char *message;
};

void fatal_error_hear(struct fatal_error *error, const struct rec_probe *hit,
		      struct memory *copied);

void clr_explain(struct clr_view *view, const struct fatal_error *error,
		 const struct rec_death *death, struct runtime_verdict *verdict);
