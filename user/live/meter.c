#include "live/meter.h"

#include <errno.h>
#include <fcntl.h>

#include "base/clock.h"
#include "base/json.h"
#include "base/redaction.h"
#include "base/text.h"
#include "kernel/proc.h"
#include "live/builds.h"
#include "live/maps.h"
#include "memory/cached.h"
#include "memory/live.h"
#include "scope/home.h"

#define TRIES 4
#define LOAD_PATIENCE_NS (2 * NS_PER_S)	 /* from a program's start to that of its runtime */
#define START_PATIENCE_NS (5 * NS_PER_S) /* and from there to its counters */
#define RELIST_NS NS_PER_S		 /* for a runtime that takes longer */

/* What belongs to the program that the process runs now. */
struct program {
	uint64_t number; /* from 1 */
	struct live_memory memory;
	bool is_forked;		 /* when the memory was opened */
	uint64_t patience_ns;	 /* until when it counts as starting */
	uint64_t searched_bytes; /* its size when its mappings were last searched */
	const struct runtime_build *build;
	struct runtime *runtime;
	bool runtime_is_main;
	char *service;
	json_t *home;
	bool has_own_service; /* as the runtime names it */
	struct reader *reader;
	uint64_t listed_ns;
};

struct meter {
	uint32_t pid;
	int proc_fd;
	struct system_files system;
	struct program program;
};

static void program_deinit(struct program *program)
{
	live_memory_deinit(&program->memory);
	runtime_free(program->runtime);
	reader_free(program->reader);
	free(program->service);
	json_decref(program->home);
	*program = (struct program){ .number = program->number + 1, .memory.fd = -1 };
}

struct meter *meter_new(uint32_t pid, int proc_fd)
{
	struct meter *meter = xzalloc(sizeof(*meter));
	struct proc_stat stat;

	*meter = (struct meter){ .pid = pid,
				 .proc_fd = fcntl(proc_fd, F_DUPFD_CLOEXEC, 0),
				 .system = SYSTEM_FILES_CLOSED,
				 .program = { .number = 1, .memory.fd = -1 } };
	if (proc_read_stat(proc_fd, ".", &stat) == 0)
		meter->program.patience_ns = proc_ticks_ns(stat.start_ticks) + LOAD_PATIENCE_NS;
	return meter;
}

void meter_free(struct meter *meter)
{
	if (!meter)
		return;
	program_deinit(&meter->program);
	system_files_deinit(&meter->system);
	closep(&meter->proc_fd);
	free(meter);
}

/* The memory of a child of vfork() is its parent's, and outlasts the child's exec. */
static bool program_is_over(const struct program *program, const struct system_figures *figures)
{
	return (program->is_forked && figures->has_executed) ||
	       live_memory_is_gone(&program->memory);
}

/* Opens the files anew, through a thread that lives. */
static int meter_open(struct meter *meter)
{
	cleanup(closep) int thread_fd = proc_open_thread(meter->proc_fd);
	struct program *program = &meter->program;
	struct system_figures figures;

	if (thread_fd < 0)
		return -ESRCH;
	system_files_deinit(&meter->system);
	system_files_init(thread_fd, &meter->system);
	system_files_read(&meter->system, false, &figures);
	if (program->memory.fd >= 0 && program_is_over(program, &figures)) {
		program_deinit(program);
		program->patience_ns = clock_now_ns() + LOAD_PATIENCE_NS;
	}
	if (program->memory.fd >= 0)
		return 0;
	program->is_forked = !figures.has_executed;
	return live_memory_init(thread_fd, &program->memory);
}

static void meter_search(struct meter *meter)
{
	cleanup(closep) int thread_fd = proc_open_thread(meter->proc_fd);
	cleanup(maps_deinit) struct maps maps = { 0 };
	struct program *program = &meter->program;

	program->home = program->home ?: home_of_process(thread_fd);
	if (!maps_load(thread_fd, &maps))
		return;
	vec_foreach(mapping, &maps.mappings)
		if (mapping->flags & MAPPING_MAIN && mapping->path && !program->service)
			program->service = text_from_bytes(text_basename(mapping->path));

	const struct mapping *code = builds_find(thread_fd, &maps.mappings, &program->build);
	if (!code)
		return;
	program->patience_ns = clock_now_ns() + START_PATIENCE_NS;
	program->runtime_is_main = code->flags & MAPPING_MAIN;
	program->runtime = runtime_new_at(program->build, code);
}

static void program_list(struct program *program, struct counter_set *set)
{
	cleanup(cached_memory_deinit) struct cached_memory cached =
		cached_memory_make(&program->memory.memory);
	struct runtime *runtime = program->runtime;

	set->ops = program->build->ops;
	memcpy(set->version, program->build->version, sizeof(set->version));
	if (!runtime) {
		set->lack = program->build->refusal;
		set->is_started = true;
		return;
	}
	runtime->ops->list_counters(runtime, &program->memory.memory, set);
	if (program->has_own_service && reader_set(program->reader)->is_started)
		return;

	cleanup(freep) char *service =
		runtime->ops->find_service(runtime, &cached.memory, program->runtime_is_main);
	if (service && *service) {
		free(program->service);
		program->service = text_from_bytes(service);
		program->has_own_service = true;
	}
}

static void program_relist(struct program *program)
{
	cleanup(counter_set_unrefp) struct counter_set *set = counter_set_new();
	const struct counter_set *old = program->reader ? reader_set(program->reader) : NULL;

	program->listed_ns = clock_now_ns();
	if (program->build)
		program_list(program, set);
	else
		set->lack = "it runs none of Mono, HotSpot and .NET";
	/* A runtime that is ending takes its list apart, but leaves the values. */
	if (old && old->is_started && (!set->is_started || set->all.count < old->all.count))
		return;
	set->program = program->number;
	set->service = redaction_service(json_get_text(program->home, "service") ?: program->service ?: "unknown");
	set->home = redacts(REDACT_NAMES) ? NULL : json_incref(program->home);
	reader_free(program->reader);
	program->reader = reader_new(set);
}

/* A library cannot be loaded without a change in the process's size. */
static bool meter_should_search(struct meter *meter, const struct system_figures *figures)
{
	struct program *program = &meter->program;
	uint64_t bytes = figures->value[FIGURE_VIRTUAL_BYTES], earlier = program->searched_bytes;

	program->searched_bytes = bytes;
	return !program->build &&
	       (bytes != earlier || !program->reader || meter_is_starting(meter));
}

static bool program_is_list_due(const struct program *program, uint64_t now_ns)
{
	return program->build && !reader_set(program->reader)->is_started &&
	       (now_ns < program->patience_ns || now_ns >= program->listed_ns + RELIST_NS);
}

/* False if the files have to be opened anew. */
static bool meter_try(struct meter *meter, struct reading **ret)
{
	struct program *program = &meter->program;
	struct memory *memory = &program->memory.memory;
	const struct counter_set *set = program->reader ? reader_set(program->reader) : NULL;
	struct system_figures figures;

	if (!system_files_read(&meter->system, !set || !set->is_started || set->needs_loads,
			       &figures))
		return false;
	if (meter_should_search(meter, &figures)) {
		meter_search(meter);
		if (program->build || !set)
			program_relist(program);
	} else if (program_is_list_due(program, clock_now_ns())) {
		program_relist(program);
	}
	if (!reader_copy(program->reader, memory) && reader_set(program->reader)->is_started) {
		program_relist(program);
		reader_copy(program->reader, memory);
	}

	uint64_t now_ns = clock_now_ns();
	if (program_is_over(program, &figures))
		return false;
	*ret = reader_decode(program->reader, &figures, meter->pid, now_ns);
	return true;
}

int meter_read(struct meter *meter, struct reading **ret)
{
	for (int try = 0; try < TRIES; try++) {
		if (meter->program.memory.fd >= 0 && meter_try(meter, ret))
			return 0;

		int err = meter_open(meter);
		if (err && !proc_find_thread(meter->proc_fd))
			return -ESRCH;
		if (err && err != -ESRCH && err != -ENOENT)
			return err;
	}
	return -EAGAIN;
}

bool meter_is_starting(const struct meter *meter)
{
	const struct program *program = &meter->program;

	return !(program->reader && reader_set(program->reader)->is_started) &&
	       clock_now_ns() < program->patience_ns;
}
