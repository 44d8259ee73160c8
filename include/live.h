/* What the BPF programs for live threads share with user space. Include records.h first. */
#pragma once

/* A thread at one moment. */
struct thread_look {
	struct rec_thread thread; /* with no tid, lane, flags or extent of the stack */
	__u64 switches;		  /* how often it has left a CPU */
	__u64 alternate_start;	  /* its stack for signals */
	__u64 alternate_size;
	__u64 first_stack_top; /* where the kernel started the process's first thread */
	__u64 start_ns;	       /* the process's */
	__u32 ns_pid;
	__u32 kernel_tid; /* in the first pid namespace; 0 if the thread has ended */
	__u32 is_on_cpu;  /* then its registers are stale */
	__u32 is_64_bit;
};

#define SAMPLE_PAGE_BYTES 4096
#define SAMPLE_PAGES_MAX ((STACK_WHOLE_MAX + STACK_END_BYTES) / SAMPLE_PAGE_BYTES + 4)

struct sample_page {
	__u64 address; /* 0 if it could not be read */
	__u8 bytes[SAMPLE_PAGE_BYTES];
};

/* User space sets the first three members, `kernel_tid` last. */
struct thread_sample {
	__u64 stack_low; /* where the stack pointer is expected; both 0 if that is unknown */
	__u64 stack_top;
	__u64 kernel_tid; /* cleared by the first interrupt that finds the thread */
	__u64 page_count; /* set last */
	struct thread_look look;
};
