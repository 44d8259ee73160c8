/* What the BPF programs for live threads share with user space, besides their records. */
#pragma once

/* What the iterator prints, as a __u32. It prints nothing for a thread that has ended. */
enum live_outcome {
	LIVE_ENDED,
	LIVE_COPIED,
	LIVE_RUNNING, /* it is on a CPU, or ran during the copy */
};

/* User space sets `pid`; the iterator tells the rest. */
struct live_process_facts {
	__u32 pid;
	__u32 ns_pid;
	__u64 start_ns;
};
