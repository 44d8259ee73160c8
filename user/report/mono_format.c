/*
 * A report in the shape of Mono's own crash summary, with the keys, spellings and units of
 * mono/utils/mono-state.c. A key whose value the report lacks is left out.
 */
#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#include "base/alloc.h"
#include "report/query.h"
#include "report/view.h"

enum {
	NS_PER_TICK = 100
};

static void set_flag(json_t *object, const char *key, bool value)
{
	json_set_text(object, key, value ? "true" : "false");
}

static void copy_text(json_t *to, const char *to_key, const json_t *from, const char *key)
{
	json_set_text(to, to_key, json_get_text(from, key));
}

static void copy_hex(json_t *to, const char *to_key, const json_t *from, const char *key,
		     int digits)
{
	uint64_t value;

	if (json_get_hex(from, key, &value))
		json_object_set_new(to, to_key, json_sprintf("0x%0*" PRIx64, digits, value));
}

static void copy_count(json_t *to, const char *to_key, const json_t *from, const char *key,
		       uint64_t unit)
{
	uint64_t value;

	if (member_count(from, key, &value))
		json_object_set_new(to, to_key, json_sprintf("%" PRIu64, value / unit));
}

/* Takes `value`, and sets it unless it is empty. */
static void set_filled(json_t *object, const char *key, json_t *value)
{
	if (json_object_size(value) || json_array_size(value))
		json_object_set(object, key, value);
	json_decref(value);
}

static char *frame_guid(const json_t *frame)
{
	char *guid = xstrdup(member_text(frame, "mvid", ""));

	for (char *at = guid; *at; at++)
		*at = toupper((unsigned char)*at);
	return guid;
}

/* An object from each assembly's GUID to its file's name. */
static json_t *assembly_files(const json_t *report)
{
	const json_t *modules = json_object_get(report, "modules"), *module;
	json_t *files = must_alloc(json_object());
	size_t i;

	json_array_foreach(modules, i, module) {
		cleanup(freep) char *guid = frame_guid(module);

		if (*guid)
			copy_text(files, guid, module, "name");
	}
	return files;
}

/* Mono gives the method's own name, without its class or signature. */
static void set_method_name(json_t *out, const json_t *frame)
{
	const char *name = method_skip_wrapper(member_text(frame, "name", ""));
	const char *colon = strchr(name, ':');

	if (colon)
		name = colon + 1;

	const char *signature = strstr(name, " (");
	cleanup(freep) char *bare =
		must_alloc(strndup(name, signature ? (size_t)(signature - name) : strlen(name)));
	json_set_text(out, "method_name", bare);
}

static void fill_managed_frame(json_t *out, const json_t *frame, const json_t *files)
{
	cleanup(freep) char *guid = frame_guid(frame);

	json_set_text(out, "guid", guid);
	if (member_is_true(frame, "wrapper"))
		json_set_text(out, "token", "0x00000");
	copy_hex(out, "token", frame, "token", 5);
	copy_hex(out, "native_offset", frame, "offset", 1);
	set_method_name(out, frame);
	copy_text(out, "assembly", frame, "assembly");
	copy_text(out, "filename", files, guid);
	copy_hex(out, "il_offset", frame, "il_offset", 5);
}

static void fill_native_frame(json_t *out, const json_t *frame)
{
	if (member_equals(frame, "kind", "stub") && !member_is_true(frame, "signal_frame"))
		set_flag(out, "is_trampoline", true);
	copy_hex(out, "native_address", frame, "address", 1);
	copy_hex(out, "native_offset", frame, "offset", 5);
	copy_text(out, "native_module", frame, "module");
	copy_text(out, "unmanaged_name", frame, "name");
}

/* Mono's native frames are those on the stack, so an inlined call is not one. */
static bool frame_is_real(const json_t *frame)
{
	if (member_equals(frame, "kind", "managed"))
		return true;
	return !member_equals(frame, "kind", "gap") && !member_is_true(frame, "inlined");
}

static bool frame_is_managed(const json_t *frame)
{
	return member_equals(frame, "kind", "managed");
}

static bool frame_is_thrown(const json_t *frame)
{
	return frame_is_managed(frame) && member_is_true(frame, "from_exception");
}

static json_t *mono_frames(const json_t *thread, bool (*wanted)(const json_t *frame),
			   const json_t *files)
{
	const json_t *frames = json_object_get(thread, "frames"), *frame;
	json_t *list = must_alloc(json_array());
	size_t i;

	json_array_foreach(frames, i, frame) {
		if (!wanted(frame))
			continue;

		json_t *out = must_alloc(json_object());
		set_flag(out, "is_managed", frame_is_managed(frame));
		if (frame_is_managed(frame))
			fill_managed_frame(out, frame, files);
		else
			fill_native_frame(out, frame);
		json_array_append_new(list, out);
	}
	return list;
}

static json_t *mono_context(const json_t *registers)
{
	static const char *const names[][2] = { { "IP", "ip" }, { "SP", "sp" }, { "BP", "bp" } };
	json_t *context = must_alloc(json_object());
	uint64_t value;

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		if (!json_get_hex(registers, names[i][1], &value))
			continue;
		if (value)
			json_set_hex(context, names[i][0], value);
		else /* as glibc prints %p */
			json_set_text(context, names[i][0], "(nil)");
	}
	return context;
}

static void add_exception(json_t *out, const json_t *thread, const json_t *cause,
			  const json_t *files)
{
	json_t *exception = must_alloc(json_object());

	copy_text(exception, "type", cause, "exception_type");
	set_filled(exception, "managed_frames", mono_frames(thread, frame_is_thrown, files));
	if (json_object_size(exception))
		json_array_append(json_ensure_array(out, "exceptions"), exception);
	json_decref(exception);
}

static json_t *mono_thread(const json_t *thread, const json_t *cause, const json_t *files)
{
	json_t *out = must_alloc(json_object());
	json_t *managed = mono_frames(thread, frame_is_managed, files);
	const json_t *incomplete = json_object_get(thread, "incomplete");
	bool crashed = member_is_true(thread, "crashed");

	/* To Mono a thread is managed while it has managed frames: an idle finalizer is not. */
	json_object_set_new(out, "is_managed", json_boolean(json_array_size(managed) > 0));
	json_object_set_new(out, "crashed", json_boolean(crashed));
	copy_hex(out, "native_thread_id", thread, "handle", 1);
	copy_hex(out, "managed_thread_ptr", thread, "runtime_object", 1);
	copy_hex(out, "thread_info_addr", thread, "runtime_record", 1);
	json_set_text(out, "dumping_error",
		      member_text(incomplete, "message", member_text(incomplete, "code", NULL)));
	copy_text(out, "thread_name", thread, "name");
	set_filled(out, "ctx", mono_context(json_object_get(thread, "registers")));
	if (crashed)
		add_exception(out, thread, cause, files);
	set_filled(out, "managed_frames", managed);
	set_filled(out, "unmanaged_frames", mono_frames(thread, frame_is_real, files));
	return out;
}

static json_t *mono_memory(const json_t *memory)
{
	const json_t *gc = json_object_get(memory, "gc");
	json_t *out = must_alloc(json_object());

	copy_count(out, "Resident Size", memory, "resident_bytes", 1);
	copy_count(out, "Virtual Size", memory, "virtual_bytes", 1);
	copy_count(out, "minor_gc_time", gc, "minor_time_ns", NS_PER_TICK);
	copy_count(out, "major_gc_time", gc, "major_time_ns", NS_PER_TICK);
	copy_count(out, "minor_gc_count", gc, "minor_count", 1);
	copy_count(out, "major_gc_count", gc, "major_count", 1);
	copy_count(out, "major_gc_time_concurrent", gc, "major_concurrent_time_ns", NS_PER_TICK);
	return out;
}

static void add_runtime(json_t *out, const json_t *report)
{
	const json_t *runtime = json_object_get(json_object_get(report, "process"), "runtime");
	const char *version = member_text(runtime, "version", "");
	json_t *configuration = must_alloc(json_object());

	/* What Mono 6.8 and 6.12 write; the keys used here are the same in both. */
	json_set_text(out, "protocol_version",
		      strncmp(version, "6.8.", 4) == 0 ? "0.0.5" : "0.0.6");
	if (*version)
		json_object_set_new(configuration, "version", json_sprintf("(%s)", version));
	json_object_update(configuration, json_object_get(runtime, "configuration"));

	const char *suspend = json_get_text(configuration, "suspend");
	set_filled(out, "configuration", configuration);
	if (suspend && !member_is_true(report, "private"))
		set_flag(json_ensure_object(out, "execution_context"), "coop-enabled",
			 strcmp(suspend, "cooperative") == 0);
}

void report_print_mono(FILE *out, const json_t *report)
{
	const json_t *threads = json_object_get(report, "threads"), *thread;
	const json_t *cause = json_object_get(report, "cause");
	cleanup(json_decrefp) json_t *summary = must_alloc(json_object());
	cleanup(json_decrefp) json_t *files = assembly_files(report);
	size_t i;

	add_runtime(summary, report);
	set_filled(summary, "memory", mono_memory(json_object_get(report, "memory")));
	if (member_equals(cause, "kind", "assertion")) {
		const char *message = member_text(cause, "message", "");
		cleanup(freep) char *line = must_alloc(strndup(message, strcspn(message, "\n")));

		json_set_text(summary, "assertion_message", line);
	}

	json_t *list = json_ensure_array(summary, "threads");
	json_array_foreach(threads, i, thread)
		json_array_append_new(list, mono_thread(thread, cause, files));
	report_print_json(out, summary);
}
