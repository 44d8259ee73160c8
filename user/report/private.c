/*
 * An allow-list: a member stays only if it is listed here and has the listed shape, so a field
 * that is added to the report later is private until someone decides otherwise.
 */
#include "report/private.h"

#include <stdbool.h>
#include <string.h>

enum shape {
	NUMBER, /* or a boolean */
	HEX,	/* an address, offset, token, build id or GUID */
	TERM,	/* text that jitscope, the kernel or the runtime's vendor chose, not the program */
	OBJECT,
	OBJECTS,
	NUMBERS, /* an array of numbers, or of such arrays */
	HEX_MAP, /* an object whose every value is HEX */
};

struct rule {
	const char *key;
	enum shape shape;
	const struct rule *members;
};

#define KEEP(key, shape)         \
	{                        \
		key, shape, NULL \
	}
#define RULES(...) ((const struct rule[]){ __VA_ARGS__, { 0 } })

/* clang-format off */
static const struct rule frame_rules[] = {
	KEEP("kind", TERM), KEEP("address", HEX), KEEP("offset", HEX), KEEP("module_offset", HEX),
	KEEP("mvid", HEX), KEEP("token", HEX), KEEP("il_offset", HEX), KEEP("compiled", TERM),
	KEEP("interrupted", NUMBER), KEEP("inlined", NUMBER), KEEP("signal_frame", NUMBER),
	KEEP("wrapper", NUMBER), KEEP("funclet", NUMBER), KEEP("from_exception", NUMBER), KEEP("bytes", NUMBER),
	KEEP("bytecode_index", NUMBER), KEEP("native_method", NUMBER), KEEP("imprecise", NUMBER), KEEP("hidden", NUMBER),
	{ "repeat", OBJECT, RULES(KEEP("count", NUMBER), KEEP("frames", NUMBER)) },
	{ 0 },
};

static const struct rule event_rules[] = {
	KEEP("time", TERM), KEEP("id", TERM), KEEP("name", TERM), KEEP("tid", NUMBER),
	KEEP("minimal", NUMBER), KEEP("pause_ns", NUMBER), KEEP("cause", TERM), KEEP("collector", TERM),
	KEEP("heap_used_before_bytes", NUMBER), KEEP("heap_used_after_bytes", NUMBER),
	KEEP("heap_committed_before_bytes", NUMBER), KEEP("heap_committed_after_bytes", NUMBER),
	KEEP("address", HEX), KEEP("size", NUMBER), KEEP("parent_tid", NUMBER),
	KEEP("lifetime_ns", NUMBER), KEEP("signal", TERM), KEEP("sender_pid", NUMBER),
	KEEP("sender_uid", NUMBER), KEEP("depth", NUMBER),
	{ 0 },
};

static const struct rule thread_rules[] = {
	KEEP("tid", NUMBER), KEEP("ns_tid", NUMBER), KEEP("main", NUMBER), KEEP("crashed", NUMBER),
	KEEP("managed", NUMBER), KEEP("state", TERM), KEEP("runtime_state", TERM),
	KEEP("managed_id", NUMBER), KEEP("handle", HEX), KEEP("runtime_record", HEX),
	KEEP("runtime_object", HEX), KEEP("cpu_ns", NUMBER), KEEP("syscall", TERM),
	KEEP("captured", TERM), KEEP("registers", HEX_MAP), KEEP("name_source", TERM),
	KEEP("unmoved", NUMBER), KEEP("cpu_delta_ns", NUMBER),
	{ "tls", OBJECT, RULES(KEEP("address", HEX), KEEP("size", NUMBER)) },
	{ "virtual_thread", OBJECT, RULES(KEEP("id", NUMBER)) },
	{ "waits_for", OBJECT, RULES(KEEP("kind", TERM), KEEP("address", HEX),
				     { "owner", OBJECT, RULES(KEEP("tid", NUMBER)) }) },
	{ "stack", OBJECT, RULES(KEEP("base", HEX), KEEP("size", NUMBER)) },
	{ "frames", OBJECTS, frame_rules },
	{ "events", OBJECTS, event_rules },
	{ "incomplete", OBJECT, RULES(KEEP("code", TERM)) },
	{ 0 },
};

static const struct rule configuration_rules[] = {
	KEEP("version", TERM), KEEP("tlc", TERM), KEEP("sigsgev", TERM),
	KEEP("notifications", TERM), KEEP("architecture", TERM), KEEP("disabled_features", TERM),
	KEEP("smallconfig", TERM), KEEP("bigarrays", TERM), KEEP("softdebug", TERM),
	KEEP("interpreter", TERM), KEEP("llvm_support", TERM), KEEP("suspend", TERM),
	{ 0 },
};

static const struct rule process_rules[] = {
	KEEP("pid", NUMBER), KEEP("ns_pid", NUMBER), KEEP("start_time", TERM),
	KEEP("exit_status", NUMBER), KEEP("uid", NUMBER),
	{ "runtime", OBJECT, RULES(KEEP("name", TERM), KEEP("version", TERM),
				   { "configuration", OBJECT, configuration_rules }) },
	{ 0 },
};

static const struct rule cause_rules[] = {
	KEEP("kind", TERM), KEEP("signal", TERM), KEEP("code", TERM), KEEP("address", HEX),
	KEEP("access", TERM), KEEP("handler", TERM),
	{ "sender", OBJECT, RULES(KEEP("pid", NUMBER), KEEP("uid", NUMBER)) },
	{ "trigger", OBJECT, RULES(KEEP("action", TERM), { "event", OBJECT, event_rules }) },
	{ 0 },
};

static const struct rule memory_rules[] = {
	KEEP("resident_bytes", NUMBER), KEEP("virtual_bytes", NUMBER),
	KEEP("anonymous_bytes", NUMBER), KEEP("file_bytes", NUMBER), KEEP("shared_bytes", NUMBER),
	KEEP("swap_bytes", NUMBER),
	{ "gc", OBJECT, RULES(KEEP("minor_count", NUMBER), KEEP("major_count", NUMBER),
			      KEEP("minor_time_ns", NUMBER), KEEP("major_time_ns", NUMBER),
			      KEEP("major_concurrent_time_ns", NUMBER), KEEP("heap_bytes", NUMBER)) },
	{ 0 },
};

static const struct rule vitals_rules[] = {
	KEEP("time", TERM), KEEP("heap_used_bytes", NUMBER), KEEP("heap_committed_bytes", NUMBER),
	KEEP("heap_limit_bytes", NUMBER), KEEP("gc_count", NUMBER), KEEP("gc_time_ns", NUMBER),
	KEEP("compilations", NUMBER), KEEP("compile_time_ns", NUMBER), KEEP("exceptions", NUMBER),
	KEEP("classes", NUMBER), KEEP("resident_bytes", NUMBER), KEEP("threads", NUMBER),
	{ 0 },
};

static const struct rule oom_rules[] = {
	KEEP("limit", TERM), KEEP("limit_bytes", NUMBER), KEEP("unexplained_bytes", NUMBER),
	{ "cgroup", OBJECT, RULES(KEEP("limit_bytes", NUMBER), KEEP("usage_bytes", NUMBER), KEEP("anonymous_bytes", NUMBER),
				  KEEP("file_bytes", NUMBER), KEEP("shared_bytes", NUMBER)) },
	{ "runtime", OBJECT, RULES(KEEP("heap_bytes", NUMBER), KEEP("metadata_bytes", NUMBER), KEEP("code_bytes", NUMBER)) },
	{ "trend", OBJECTS, vitals_rules },
	{ 0 },
};

static const struct rule report_rules[] = {
	KEEP("format", NUMBER), KEEP("id", HEX), KEEP("time", TERM), KEEP("fingerprint", TERM),
	KEEP("complete", NUMBER), KEEP("redacted", TERM),
	{ "tool", OBJECT, RULES(KEEP("name", TERM), KEEP("version", TERM)) },
	{ "process", OBJECT, process_rules },
	{ "cause", OBJECT, cause_rules },
	{ "memory", OBJECT, memory_rules },
	{ "oom", OBJECT, oom_rules },
	{ "vitals", OBJECT, vitals_rules },
	{ "vitals_history", OBJECTS, vitals_rules },
	KEEP("counters_missing", TERM),
	{ "events", OBJECTS, event_rules },
	{ "recorder", OBJECT, RULES(KEEP("recorded", NUMBER), KEEP("unrecorded", NUMBER), KEEP("held", NUMBER)) },
	{ "capture", OBJECT, RULES(KEEP("threads_expected", NUMBER),
				   KEEP("threads_captured", NUMBER), KEEP("lost_records", NUMBER),
				   KEEP("skipped_snapshots", NUMBER), KEEP("interrupts_off_ns", NUMBER)) },
	{ "locks", OBJECT, RULES(KEEP("analysed", NUMBER), KEEP("unconfirmed", NUMBER), KEEP("omits_virtual_threads", NUMBER), KEEP("deadlocks", NUMBERS)) },
	{ "samples", OBJECT, RULES(KEEP("count", NUMBER), KEEP("interval_ns", NUMBER)) },
	{ "warnings", OBJECTS, RULES(KEEP("code", TERM)) },
	{ "threads", OBJECTS, thread_rules },
	{ "modules", OBJECTS, RULES(KEEP("build_id", HEX), KEEP("base", HEX), KEEP("mvid", HEX)) },
	{ 0 },
};
/* clang-format on */

static bool strip_object(json_t *object, const struct rule *rules);

static bool is_hex(const json_t *value)
{
	return json_is_string(value) &&
	       strspn(json_string_value(value), "0123456789abcdefABCDEFx-") ==
		       json_string_length(value);
}

static bool is_numbers(const json_t *array)
{
	const json_t *item;
	size_t i;

	json_array_foreach(array, i, item)
		if (!json_is_number(item) && !is_numbers(item))
			return false;
	return json_is_array(array);
}

static bool strip_objects(json_t *array, const struct rule *rules)
{
	for (size_t i = json_array_size(array); i-- > 0;)
		if (!strip_object(json_array_get(array, i), rules))
			json_array_remove(array, i);
	return json_is_array(array);
}

static bool strip_hex_map(json_t *object)
{
	const char *key;
	json_t *value;
	void *next;

	json_object_foreach_safe(object, next, key, value)
		if (!is_hex(value))
			json_object_del(object, key);
	return json_is_object(object);
}

/* Strips what is inside `value`; false if the value itself has to go. */
static bool strip_value(json_t *value, const struct rule *rule)
{
	switch (rule->shape) {
	case NUMBER:
		return json_is_number(value) || json_is_boolean(value);
	case HEX:
		return is_hex(value);
	case TERM:
		return json_is_string(value);
	case OBJECT:
		return strip_object(value, rule->members);
	case OBJECTS:
		return strip_objects(value, rule->members);
	case NUMBERS:
		return is_numbers(value);
	case HEX_MAP:
		return strip_hex_map(value);
	}
	return false;
}

static bool strip_object(json_t *object, const struct rule *rules)
{
	const char *key;
	json_t *value;
	void *next;

	json_object_foreach_safe(object, next, key, value) {
		const struct rule *rule = rules;

		while (rule->key && strcmp(rule->key, key) != 0)
			rule++;
		if (!rule->key || !strip_value(value, rule))
			json_object_del(object, key);
	}
	return json_is_object(object);
}

void report_make_private(json_t *report)
{
	strip_object(report, report_rules);
	json_object_set_new(report, "private", json_true());
}
