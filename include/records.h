/*
 * What the BPF programs send to user space through the ring, and the maps that steer them.
 * The includer provides __u8 to __u64. Pids and tids are those of jitscope's own pid namespace;
 * ns_pid and ns_tid are the target's view. Times are CLOCK_BOOTTIME.
 */
#pragma once

#define COMM_SIZE 16
#define PIECE_MAX 4096	      /* the most bytes in one piece of memory */
#define MAPPING_PATH_MAX 4096 /* of all parts of a path together */

/* A stack is copied whole up to the first size; of a larger one, the second from each end. */
#define STACK_WHOLE_MAX (2 << 20)
#define STACK_END_BYTES (256 << 10)

enum rec_kind {
	REC_PROCESS = 1,  /* struct rec_process */
	REC_EXIT,	  /* struct rec_exit */
	REC_THREAD_EXIT,  /* the head alone */
	REC_MAPPING,	  /* struct rec_mapping */
	REC_MEMORY,	  /* the head, then any number of struct piece_head, each with its bytes */
	REC_PROBE,	  /* struct rec_probe; it closes the REC_MEMORY before it on its lane */
	REC_THREAD,	  /* struct rec_thread; likewise */
	REC_SUSPECT,	  /* struct rec_death, for a fault that a handler may yet survive */
	REC_DEATH,	  /* struct rec_death; it closes the mappings on LANE_PROCESS */
	REC_WITHDRAWN,	  /* the head alone: the process has outlived a provisional verdict */
	REC_MAPPINGS_END, /* the head alone; it closes a snapshot's mappings */
	REC_SNAPSHOT_END, /* struct rec_snapshot_end */
	REC_VITALS,	  /* struct rec_vitals of tally.h */
	REC_EVENT,	  /* struct rec_event of tracing.h */
	REC_CGROUP, /* the head, then the parts of its path as a mapping has them; the last is empty
		     */
	REC_LEFT,   /* the head alone: the process lives on, out of scope */
	REC_OOM,    /* these four are in host.h */
	REC_FLOOD,
	REC_ROOT,  /* a process has a root that user space does not hold */
	REC_MOVED, /* a process has come into the cgroup */
	REC_NUDGE, /* never from BPF: has a tracker look at its settings, whose generation is `tid`
		    */
};

/* Records that belong together have the same tid and lane, and come in order. */
enum rec_lane {
	LANE_LIVE,    /* lifecycle and probes of a living process */
	LANE_PROCESS, /* mappings and runtime memory at a death; any thread may add memory */
	LANE_SUSPECT, /* mappings and the thread at a handled fault */
	LANE_SELF,    /* a thread that copies itself */
	LANE_SWEEP,   /* a blocked thread, copied from outside */
	LANE_SAMPLE,  /* a running thread, copied in a timer interrupt */
};

struct rec_head {
	__u16 kind;    /* enum rec_kind */
	__u8 lane;     /* enum rec_lane */
	__u8 snapshot; /* not 0 in a snapshot's records, and not that of the process's last one */
	__u32 tid;
	__u64 process_key; /* never reused, unlike a pid */
	__u64 time_ns;
};
_Static_assert(sizeof(struct rec_head) == 24, "shared with BPF");

struct piece_head {
	__u64 address;
	__u32 size;
} __attribute__((packed));

/* The device is left out: btrfs and overlayfs show user space another one than the kernel's. */
struct file_id {
	__u64 inode;
	__u64 size;
	__u64 mtime_s;
};

enum process_event {
	PROCESS_ENROLLED,
	PROCESS_FORKED,
	PROCESS_EXECUTED, /* or it is about to map a runtime */
	PROCESS_DYING,
};

enum process_flag {
	PROCESS_NAMED = 1,    /* the user named it, so its SIGKILL is worth a report */
	PROCESS_CHILDREN = 2, /* what it forks is in scope too */
	PROCESS_FOUND = 4,    /* by a scope of the host or a cgroup, which keeps only runtimes */
	PROCESS_HAS_DIED = 8, /* and its handler has restarted it */
};

struct rec_process {
	struct rec_head head;
	__u64 parent_key;
	__u64 start_ns;
	__u64 root_key;
	__u32 event; /* enum process_event */
	__u32 flags; /* enum process_flag */
	__u32 pid;
	__u32 ns_pid;
	__u32 exec_count;
	__u32 unused;
};

/* Of threads that die in a row, one in this time wakes the reader. */
#define THREAD_WAKE_GAP_NS 1000000

struct rec_exit {
	struct rec_head head;
	__u32 wait_status;
	__u32 lost_records;
	__u64 interrupts_off_ns; /* the longest stretch of a copy */
};

/* A snapshot begins with a REC_DEATH. This ends it, and may also come when none is open. */
struct rec_snapshot_end {
	struct rec_head head;
	__u32 skipped_signals; /* all that the process got and that had no snapshot */
	__u32 lost_records;    /* of this snapshot */
};

enum mapping_flag {
	MAPPING_EXECUTABLE = 1,
	MAPPING_PRISTINE = 2, /* holds just what its file holds */
	MAPPING_FILE = 4,
	MAPPING_MAIN = 8, /* of the program itself */
	MAPPING_VDSO = 16,
	MAPPING_PATH_CUT = 32,
	MAPPING_JUDGED = 64, /* never from BPF: the runtime's own record of the file was compared */
};

/* The last four bytes of a name: ".dll" or ".exe", in either case. */
static inline int suffix_is_of_assembly(__u32 suffix)
{
	return (suffix | 0x20202000) == 0x6c6c642e || (suffix | 0x20202000) == 0x6578652e;
}

/*
 * `start` and `end` are 0 for a file that is about to be mapped. On LANE_LIVE, one with no flags
 * ends the list that follows a REC_PROCESS.
 */
struct rec_mapping {
	struct rec_head head;
	__u64 start;
	__u64 end;
	__u64 offset;
	struct file_id file;
	__u32 flags;  /* enum mapping_flag */
	__u32 device; /* the kernel's own number, good only for comparing with another such */
	/* The path's parts follow, last first, each with a NUL; none if the last file repeats. */
};

/* x86-64 registers by their DWARF numbers. */
enum dwarf_reg {
	DWARF_AX,
	DWARF_DX,
	DWARF_CX,
	DWARF_BX,
	DWARF_SI,
	DWARF_DI,
	DWARF_BP,
	DWARF_SP,
	DWARF_R8,
	DWARF_R9,
	DWARF_R10,
	DWARF_R11,
	DWARF_R12,
	DWARF_R13,
	DWARF_R14,
	DWARF_R15,
	DWARF_IP,
	DWARF_REGS,
};

enum thread_flag {
	THREAD_TORN = 1,       /* it ran during the copy, so the pieces are void */
	THREAD_RING_FULL = 2,  /* some of its stack found no room in the ring */
	THREAD_NOT_64_BIT = 4, /* it runs 32-bit code */
	THREAD_IN_KERNEL = 8,  /* a worker of io_uring or vhost, which has no user stack */
	THREAD_RAN_ON = 16,    /* never from BPF: the process's memory is newer than this copy */
};

struct rec_thread {
	struct rec_head head;
	__u64 regs[DWARF_REGS];
	__u64 thread_pointer; /* pthread_t under glibc */
	__u64 stack_start;    /* the mapping of its own stack; 0 on a stack of unknown extent */
	__u64 stack_end;
	__u64 stack_top; /* no frame lies above this */
	__u64 gap_start; /* the middle of a large stack, which was skipped */
	__u64 gap_end;
	__u64 fault_ip; /* where it last took a handled fault, or 0 */
	__u64 fault_sp;
	__u64 cpu_ns;
	__u32 ns_tid;
	__u32 flags;	    /* enum thread_flag */
	__u32 kernel_state; /* task_struct.__state; meaningful on LANE_SWEEP */
	__s32 syscall;	    /* the one that it is in; negative if none */
	char comm[COMM_SIZE];
};

struct signal_sender {
	__u32 known;
	__u32 pid; /* 0 outside our pid namespace */
	__u32 uid;
	__u32 is_self;
	char comm[COMM_SIZE];
};

struct signal_origin {
	__s32 code;
	struct signal_sender sender;
};

/* With `number` 0 it is a call at a SITE_PROVISIONAL, and `address` is where that returns to. */
struct signal_event {
	__u64 time_ns; /* 0: there was none */
	__u64 address;
	__u64 regs[DWARF_REGS];
	__u32 number;
	__s32 code;
	__u32 page_fault_error; /* the processor's error code; valid if is_page_fault */
	__u16 is_page_fault;
	__u16 unblocked; /* its handler runs with SA_NODEFER */
	struct signal_sender sender;
};

enum death_trigger {
	DEATH_SIGNAL,	    /* a signal with no handler, which dumps core */
	DEATH_KILLED,	    /* SIGKILL */
	DEATH_PROBE,	    /* the runtime entered a fatal path */
	DEATH_HANDLER_EXIT, /* a fault's handler ended the process */
	DEATH_HANDLER_HUNG, /* a fault's handler does not return */
	DEATH_SNAPSHOT,	    /* none: the threads were asked for, perhaps by `signal` */
};

struct rec_death {
	struct rec_head head;
	__u32 trigger;	   /* enum death_trigger */
	__u32 crashed_tid; /* 0 for DEATH_KILLED */
	__u32 thread_count;
	__u32 uid;
	__u32 lost_records;
	__u32 recipes_cut;    /* a recipe ran out of steps */
	__u32 is_provisional; /* a REC_WITHDRAWN may follow */
	__u32 unused;
	__u64 verdict_ns;
	__u64 virtual_pages; /* 0 if the address space was gone */
	__u64 file_pages;
	__u64 anonymous_pages;
	__u64 shared_pages;
	__u64 swap_pages;
	struct signal_event signal;
	struct signal_event handled; /* an earlier fault, whose handler may have led to it */
	char comm[COMM_SIZE];
};

#define PROBE_ARGS 3

struct rec_probe {
	struct rec_head head;
	__u64 base; /* what the probed file's ELF addresses are moved by */
	__u64 args[PROBE_ARGS];
	__u32 purpose;	    /* the adapter's own number for the site */
	__u32 lost_records; /* the process's, so far */
};

enum site_verdict {
	SITE_ROUTINE,
	SITE_SILENT,	      /* it sends no REC_PROBE */
	SITE_PROVISIONAL,     /* as SITE_FATAL, but withdrawn if the call returns and all goes on */
	SITE_FATAL,	      /* the process will die, for a reason that starts here */
	SITE_FATAL_OF_FAULT,  /* it will die of this thread's last fault */
	SITE_FATAL_OF_EITHER, /* of that fault if the stack shows its handler, else as SITE_FATAL */
};

/* What a site adds to the process's tally or its trace. Its recipe then writes a trace event. */
enum site_role {
	ROLE_NONE,
	ROLE_PAUSE_BEGIN, /* the runtime starts to stop all its threads */
	ROLE_PAUSE_END,	  /* a text is the cause of its collection */
	ROLE_COMPILED,
	ROLE_GC_ASKED,	      /* the next pause is a collection, and the text is its cause */
	ROLE_GC_FIGURES,      /* within a pause */
	ROLE_EVENT,	      /* `purpose` is an enum tracepoint */
	ROLE_EVENT_IF_VALUED, /* likewise, unless the recipe sets no value */
};

/* Above the bits of the tracepoints: the pauses are timed for some other feature. */
#define NEED_PAUSES (1ULL << 32)

/* A uprobe's cookie is the key of one of these. */
struct probe_site {
	struct file_id file;
	__u64 address; /* in the ELF file's terms */
	__u32 purpose;
	__u16 entry;  /* the recipe to run, or RECIPE_NONE */
	__u8 arg;     /* the argument that it runs on */
	__u8 verdict; /* enum site_verdict */
	__u8 role;    /* enum site_role */

	/* Its second and third argument are new code and its size, whose pages are then mapped. */
	__u8 touches_code;

	/* A hit is not counted if the 32 bits at that offset of the argument have one of these. */
	__u16 flags_offset;
	__u32 uncounted_flags;

	__u64 wanted_by; /* it has a probe while one of these tracepoints or needs is on; 0: always
			  */
};

/* What user space tells BPF about a process. It lapses at an exec, and when bound_tid ends. */
struct process_control {
	__u32 exec_count;
	__u32 bound_tid;     /* the thread that the uprobes hang on */
	__u32 code_is_known; /* user space has every method compiled before lost_records */
	__u32 lost_records;
	__u32 suspects_overflows; /* the runtime unwinds an overflow before a probe can judge it */
};

enum sweep_mode {
	SWEEP_DONE,
	SWEEP_ENROL, /* prints the process's __u64 key */
	SWEEP_LIST,  /* sends its mappings */
	SWEEP_CHECK_HANDLER,
	SWEEP_WITHDRAW, /* takes back DEATH_HANDLER_HUNG */
	SWEEP_THREADS,	/* prints the __u32 tid of each thread that it could not copy */
	SWEEP_SNAPSHOT, /* likewise, for the open snapshot */
	SWEEP_END_SNAPSHOT,
	SWEEP_COUNT_SNAPSHOTS, /* as SWEEP_END_SNAPSHOT, but does nothing while one is open */
	SWEEP_EXAMINE,	       /* enrols a stranger that has a runtime, and else prints a byte */
	SWEEP_IGNORE,	       /* takes it out of that scope, until its next exec */
};

/* Keyed by the tid of the jitscope thread that reads the iterator. */
struct sweep_request {
	__u32 mode;   /* enum sweep_mode */
	__u32 flags;  /* enum process_flag, for SWEEP_ENROL */
	__u32 is_cut; /* set by BPF: the last thread that it met has others after it */
};

/* Who last sent a signal to a PROCESS_NAMED. */
struct sent_signal {
	__u64 time_ns;
	__u32 pid;
	__u32 unused;
};

/* The order in which a filling ring turns records away. */
enum ring_tier {
	TIER_TRACE,   /* streams of trace events */
	TIER_ROUTINE, /* JIT events, suspects */
	TIER_STACKS,  /* the stacks of threads that did not crash */
	TIER_THREADS, /* their registers and names */
	TIER_CRASH,   /* the crashed thread, mappings, runtime memory */
	TIER_VERDICT, /* lifecycle and death */
	TIER_COUNT,
};

/* How long a fault's handler may run before it counts as hung. */
#define HANDLER_HUNG_NS 1000000000ULL
