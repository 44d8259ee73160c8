/* What watching needs. Each check returns NULL, or one sentence with the lack and its mend. */
#pragma once

const char *requirement_privileges(void);
const char *requirement_btf(void);

/* What to do about the error with which the BPF programs failed to load. */
const char *requirement_load_mend(int err);

/* Likewise, for what only a watcher of the host needs. */
const char *requirement_host_pids(void);
const char *requirement_cgroups(void);
