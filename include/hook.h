/* What jitscope, the hook library in the target, and the BPF program at its probe point share. */
#pragma once

#include "tracing.h"

#define HOOK_LIBRARY "libmono-profiler-jitscope.so"
#define HOOK_PLAN "plan"

/* A function that takes a struct hook_call and does nothing. */
#define HOOK_SITE "jitscope_hook_site"

/* The kinds below these are tracepoints. */
enum hook_kind {
	HOOK_LOADED = 0x80,
	HOOK_MATCHED, /* `number` has a bit for each rule */
	HOOK_UNTRACEABLE,
};

struct hook_call {
	__u8 kind;
	__u8 is_selected; /* else only a trigger names the method */
	__u16 actions;
	__u16 text_size;
	__u16 is_cut;
	__u64 number; /* for a method, how many selected ones it is within */
	__u64 ticket;
	__u64 text;
};

#define METHOD_PATTERNS_MAX 32
#define METHOD_RULES_MAX (METHOD_PATTERNS_MAX + TRIGGERS_MAX)
#define PATTERN_PART_SIZE 200

/* A pattern of `methods=`, or, if it has an action, a method trigger. */
struct method_rule {
	char class_name[PATTERN_PART_SIZE]; /* with slashes for dots */
	char method[PATTERN_PART_SIZE];
	__u8 excludes, wants_arguments;
	__u16 entry_action, exit_action;
	__u16 unused;
	__u32 delay, matches;
};

#define HOOK_TICKETS 256

/* A file beside the library, which maps it to read. jitscope holds a lock on it while it lives. */
struct hook_plan {
	__u32 rule_count;
	__u32 sleep_ms;
	__u32 string_length;
	__u32 unused;
	struct method_rule rules[METHOD_RULES_MAX];
	__u64 tickets[HOOK_TICKETS]; /* each comes back at its remainder, when its dumps are done */
};
