/* What works for a running process, and why the rest does not. */
#pragma once

#include "board/board.h"
#include "scope/policy.h"

/* What has been learnt of the runtimes' files. A zeroed one knows none. */
struct abilities {
	VEC(struct probed_build {
		const struct runtime_build *found;
		struct runtime_build *probed; /* with all its sites; or NULL */
	})
	builds;
};

void abilities_deinit(struct abilities *abilities);

/* NULL if the process has ended. With a policy, it also says what a watcher would do. */
json_t *abilities_describe(struct abilities *abilities, const struct board_entry *entry,
			   const struct policy *policy);
