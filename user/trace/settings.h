/* What the --trace options add up to. It owns nothing, so it can be copied. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>

#include "event/points.h"
#include "hook.h"

#define TRACE_OPTIONS_MAX 256
#define STACK_DEPTH_MAX 99999
#define TRIGGER_SUBJECT_SIZE 128

enum output_kind {
	OUTPUT_MAIN,
	OUTPUT_EXCEPTION,
	OUTPUT_KINDS,
};

struct trace_output {
	char path[PATH_MAX]; /* empty if there is none */
	uint64_t size;	     /* 0 if it has no limit */
	unsigned generations;
};

struct clause {
	uint32_t serial;
	uint32_t points;		    /* 0 for a method trigger */
	char subject[TRIGGER_SUBJECT_SIZE]; /* as in "tpnid{gc.0", unless it is a method trigger */
	struct method_rule
		rule; /* a tracepoint's trigger has only the entry action and the counts */
};

struct trace_settings {
	uint16_t destinations[POINT_COUNT]; /* enum destination, but for the two files */
	struct method_rule patterns[METHOD_PATTERNS_MAX];
	size_t pattern_count;
	struct clause clauses[TRIGGERS_MAX];
	size_t clause_count;
	struct trace_output outputs[OUTPUT_KINDS];

	uint64_t buffer_bytes;
	bool is_dynamic;
	bool is_suspended;
	int32_t thread_balance;
	const char *balance_option; /* the one that set that: a literal, or NULL */
	uint32_t stack_depth, stack_compression;
	uint32_t sleep_ms, string_length;

	uint32_t serial;	    /* the last that a trigger or a suspension was given */
	uint32_t suspension_serial; /* of the last `suspend` or `resume` */
	unsigned option_count;
	bool names_methods; /* some option has `mt` by name */
	bool asks_help, asks_what;
};

void trace_settings_init(struct trace_settings *ret);

/* Fills in the patterns, and then the method triggers. Returns how many there are. */
size_t trace_settings_rules(const struct trace_settings *settings,
			    struct method_rule rules[METHOD_RULES_MAX]);

/* These return the bits of enum trace_action and of the tracepoints. */
unsigned trace_settings_actions(const struct trace_settings *settings);
uint32_t trace_settings_points(const struct trace_settings *settings, unsigned destinations);

/* What the rest of the command line allows. */
struct trace_rights {
	bool has_hook;
	bool may_touch;
	bool has_listener;
	bool is_private;
	unsigned redaction;
	const char *lacks_heap_dump; /* the runtime that is in scope and offers none, or NULL */
};

/* NULL, or why the settings cannot work with those rights; malloc'ed. */
char *trace_settings_check(const struct trace_settings *settings,
			   const struct trace_rights *rights);

/* NULL, or a hint at what the user has most likely forgotten. */
const char *trace_settings_hint(const struct trace_settings *settings);

/* For one bit of enum trace_action. */
const char *action_name(unsigned action);

/* 0 if there is none of that name. */
unsigned action_find(const char *name);
