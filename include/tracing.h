/* The flight recorder: its events, its buffers in the kernel, and the settings that BPF obeys. */
#pragma once

#include "records.h"

/* Trace files hold these numbers, so they never change. user/event/points.c describes each. */
enum tracepoint {
	POINT_GC,
	POINT_PAUSE_BEGIN,
	POINT_PAUSE_END,
	POINT_OTHER_PAUSE,
	POINT_CODE_LOAD,
	POINT_CODE_UNLOAD,
	POINT_CLASS_LOAD,
	POINT_THROW,
	POINT_THREAD_START,
	POINT_THREAD_NAME,
	POINT_THREAD_END,
	POINT_SIGNAL_SENT,
	POINT_SIGNAL_TAKEN,
	POINT_METHOD_ENTRY,
	POINT_METHOD_EXIT,
	POINT_METHOD_THROW,
	POINT_FRAME, /* of a jstacktrace; it is made in user space, and cannot be selected */
	POINT_COUNT,
};

#define POINT_BIT(point) (1U << (point))
#define PAUSE_POINTS                                                                       \
	(POINT_BIT(POINT_GC) | POINT_BIT(POINT_PAUSE_BEGIN) | POINT_BIT(POINT_PAUSE_END) | \
	 POINT_BIT(POINT_OTHER_PAUSE))
#define METHOD_POINTS                                                   \
	(POINT_BIT(POINT_METHOD_ENTRY) | POINT_BIT(POINT_METHOD_EXIT) | \
	 POINT_BIT(POINT_METHOD_THROW))

/* They may happen in another thread's time, so they share a buffer and have no stack. */
#define PROCESS_POINTS                                                  \
	(POINT_BIT(POINT_THREAD_START) | POINT_BIT(POINT_THREAD_NAME) | \
	 POINT_BIT(POINT_THREAD_END) | POINT_BIT(POINT_SIGNAL_SENT))

/* The values of POINT_GC. The other pauses have the first. */
enum gc_value {
	GC_PAUSE_NS,
	GC_USED_BEFORE,
	GC_USED_AFTER,
	GC_COMMITTED_BEFORE,
	GC_COMMITTED_AFTER,
	EVENT_VALUES,
};

/* Below these is a bit for each value that is known. */
enum event_mark {
	EVENT_VALUE_MARKS = (1 << EVENT_VALUES) - 1,
	EVENT_SLASHES = 1 << 5, /* its text has slashes where people expect dots */
	EVENT_MINIMAL = 1 << 6,
	EVENT_CUT = 1 << 7, /* its text was longer */
};

/* Its text follows it: one part, or two with a NUL between them. */
struct trace_event {
	__u64 time_ns;
	__u32 tid;
	__u8 point; /* enum tracepoint */
	__u8 marks; /* enum event_mark */
	__u16 text_size;
	char comm[COMM_SIZE];
	__u64 values[EVENT_VALUES];
};
_Static_assert(sizeof(struct trace_event) == 72, "stored in trace files");

#define SLOT_WORDS 21
#define SLOT_BYTES (8 * SLOT_WORDS)
#define SLOT_COST 256 /* of kernel memory, with its key and the table's own share */
#define EVENT_SLOTS_MAX 6
#define EVENT_TEXT_MAX (EVENT_SLOTS_MAX * SLOT_BYTES - 72)

/* A buffer is a circle of slots in a hash table, so it costs only what it holds. */
struct slot_key {
	__u64 process_key;
	__u32 buffer; /* a tid, or one of those below */
	__u32 index;
};

#define BUFFER_PROCESS 0xfffffffeU
#define BUFFER_EXCEPTION 0xffffffffU
#define PROCESS_SLOTS 1024
#define EXCEPTION_SLOTS 2048

struct buffer_slot {
	__u64 number; /* twice its place in all that the buffer was given; plus 1 past an event's
			 first */
	__u64 words[SLOT_WORDS];
	__u64 check; /* BPF writes in place, so a reader may catch a slot that is half new */
};

static inline __u64 slot_check(const struct buffer_slot *slot)
{
	__u64 check = slot->number;

#pragma GCC unroll 32
	for (int i = 0; i < SLOT_WORDS; i++)
		check = (check << 7 | check >> 57) + slot->words[i];
	return check;
}

/* The ways by which events leave the kernel. */
enum trace_stream {
	STREAM_PRINT,
	STREAM_EXTERNAL,
	STREAM_OUTPUT,
	STREAM_EXCEPTION_OUTPUT,
	STREAM_COUNT,
};

enum destination {
	TO_PRINT = 1 << STREAM_PRINT,
	TO_EXTERNAL = 1 << STREAM_EXTERNAL,
	TO_OUTPUT = 1 << STREAM_OUTPUT,
	TO_EXCEPTION_OUTPUT = 1 << STREAM_EXCEPTION_OUTPUT,
	TO_STREAMS = (1 << STREAM_COUNT) - 1,
	TO_INDENT = 1 << 4, /* with TO_PRINT */
	TO_MINIMAL = 1 << 5,
	TO_MAXIMAL = 1 << 6,
	TO_EXCEPTION = 1 << 7,
	TO_COUNT = 1 << 8,
};

enum trace_action {
	ACTION_JSTACKTRACE = 1 << 0,
	ACTION_JAVADUMP = 1 << 1,
	ACTION_SNAP = 1 << 2,
	ACTION_COREDUMP = 1 << 3,
	ACTION_HEAPDUMP = 1 << 4,
	ACTION_SLEEP = 1 << 5,
	ACTION_SUSPEND = 1 << 6,
	ACTION_RESUME = 1 << 7,
	ACTION_SUSPEND_THIS = 1 << 8,
	ACTION_RESUME_THIS = 1 << 9,
	ACTION_ABORT = 1 << 10,
	ACTION_SEGV = 1 << 11,
	ACTION_ASSERT = 1 << 12,
	ACTION_LONG_PAUSE = 1 << 13, /* the javadump of --snapshot-on */

	ACTIONS_THAT_DUMP = ACTION_JAVADUMP | ACTION_SNAP | ACTION_COREDUMP | ACTION_HEAPDUMP,
	ACTIONS_THAT_KILL = ACTION_ABORT | ACTION_SEGV | ACTION_ASSERT,
	ACTIONS_OF_THREAD = ACTION_SUSPEND_THIS | ACTION_RESUME_THIS,
	ACTIONS_THAT_SWITCH = ACTION_SUSPEND | ACTION_RESUME | ACTIONS_OF_THREAD,
};

/* An event for a stream, or one at which user space has to act. */
struct rec_event {
	struct rec_head head;
	__u16 destinations; /* enum destination */
	__u16 actions;	    /* enum trace_action */
	__u16 undone;	    /* those of them whose part in the kernel failed, or was left */
	__u16 unused;
	__u64 ticket; /* the hook library waits for it to come back; or 0 */
	struct trace_event event;
};

/* The `snapshot` of the records that hold a jstacktrace. Its REC_EVENT closes them. */
#define SNAPSHOT_OF_STACK 255

#define TRIGGERS_MAX 32
#define MATCHES_ALL 0xffffffffU

/* Whether the hit of that number, counted from 1, is one to act at. */
static inline int trigger_is_due(__u64 hit, __u32 delay, __u32 matches)
{
	return hit > delay && (matches == MATCHES_ALL || hit - delay <= matches);
}

struct trigger {
	__u32 serial; /* not that of the last trigger in this place, whose count of hits then lapses
		       */
	__u32 points;
	__u16 action;
	__u16 is_of_method; /* it counts only at a breakpoint that names it */
	__u32 delay, matches;
};

struct trace_config {
	__u32 wanted;	 /* a bit for each tracepoint that has a destination or a trigger */
	__u32 triggered; /* likewise, a trigger */
	__u16 destinations[POINT_COUNT];
	__u16 hook_actions;    /* all that the hook library may ask for */
	__u32 thread_slots;    /* in a thread's buffer */
	__u32 suspension;      /* a serial number times 2, plus 1 if tracing starts suspended */
	__s32 thread_balance;  /* a thread is traced while this plus its own is not negative */
	__u64 pauses_since_ns; /* an earlier pause may have ended while it had no probes */
	__u64 long_pause_ns;   /* 0 unless such a pause gets a snapshot */
	__u64 cooldown_ns;
	struct trigger triggers[TRIGGERS_MAX];
};

#define GC_CAUSE_SIZE 64

/* What is known of the collection that is under way. */
struct gc_note {
	__u64 values[EVENT_VALUES];
	__u32 marks;
	__u32 tid;	/* of the thread that has stopped the others, or 0 */
	__u32 is_asked; /* the runtime has said that it will collect */
	__u32 unused;
	char cause[GC_CAUSE_SIZE];
};

/* By process key. BPF makes it at the first event, and user space removes it. */
struct trace_state {
	__u64 counts[POINT_COUNT];
	__u64 produced[STREAM_COUNT], lost[STREAM_COUNT];
	__u64 recorded, unrecorded; /* events for the buffers that found room, and that did not */
	__u64 lost_actions;
	__u64 process_slots, exception_slots; /* how many each buffer was given */
	__u64 hits[TRIGGERS_MAX];	      /* below the trigger's serial */
	__u64 cool_ns;			      /* from when a long pause gets a snapshot again */
	__u32 suspension; /* as in the config, which counts if its serial is another */
	__u32 has_thread_slots;
	struct gc_note gc;
};

#define HIT_BITS 40

/* Inherited breakpoints have no cookie, so they are known by their address. */
struct breakpoint_key {
	__u64 process_key;
	__u64 address;
};

struct breakpoint {
	__u64 guard_address, guard; /* the code is still that method's while this word is there */
	__u32 triggers;		    /* a bit for each that names the method */
	__u32 is_selected;
	char name[512];
};

/* What the hook libraries have told, besides calls. */
struct hook_news {
	__u64 matched; /* a bit for each rule of the plan that some method has matched */
	__u64 loads;
	__u64 untraceable; /* methods that matched, and have no bytecode */
};
