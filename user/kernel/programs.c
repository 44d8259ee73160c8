/*
 * libbpf before 1.6 cannot relocate without loading. But it lets a section's handler change a
 * program at the last moment, so ours keeps the finished program and leaves an empty one.
 */
#include "kernel/programs.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "base/lock.h"
#include "base/thread.h"
#include "base/vec.h"
#include "kernel/kernel_types.h"
#include "kernel/links.h"

#define HELPERS_MAX 3
#define LICENSE "Dual MIT/GPL"

/* libbpf is told that none is of the tracing type, or it would read the kernel's types again. */
static const struct section {
	const char *name;
	enum bpf_prog_type told_type, type;
	uint32_t flags;
	enum bpf_attach_type attach_type;
	int target_kind; /* of the kernel's type that the rest of the name stands for */
	const char *target_prefix;
} sections[] = {
	{ "tp_btf/", BPF_PROG_TYPE_KPROBE, BPF_PROG_TYPE_TRACING, 0, BPF_TRACE_RAW_TP,
	  BTF_KIND_TYPEDEF, "btf_trace_" },
	{ "iter.s/", BPF_PROG_TYPE_KPROBE, BPF_PROG_TYPE_TRACING, BPF_F_SLEEPABLE, BPF_TRACE_ITER,
	  BTF_KIND_FUNC, "bpf_iter_" },
	{ "uprobe", BPF_PROG_TYPE_KPROBE, BPF_PROG_TYPE_KPROBE, .flags = 0 },
	{ "uprobe.s", BPF_PROG_TYPE_KPROBE, BPF_PROG_TYPE_KPROBE, .flags = BPF_F_SLEEPABLE },
	{ "perf_event", BPF_PROG_TYPE_PERF_EVENT, BPF_PROG_TYPE_PERF_EVENT, .flags = 0 },
};

struct program {
	const struct bpf_program *source;
	const struct section *section;
	struct bpf_insn *code;
	size_t length;
	struct bpf_prog_load_opts options; /* they point into the object */
	pthread_mutex_t lock;
	bool is_tried;
	int fd; /* or the error */
};

struct programs {
	int types_fd; /* until they are prepared */
	char *types_path;
	struct btf *kernel_types;
	VEC(struct program *) all, ahead;
	atomic_size_t next_ahead;
	VEC(pthread_t) helpers;
};

/* A handler has no context but its section's, and also gets the programs of other objects. */
static __thread struct programs *preparing;

static int program_find_target(struct program *program, const struct btf *kernel_types)
{
	const struct section *section = program->section;

	if (!section->target_prefix)
		return 0;

	cleanup(freep) char *name =
		xasprintf("%s%s", section->target_prefix,
			  bpf_program__section_name(program->source) + strlen(section->name));
	int id = btf__find_by_name_kind(kernel_types, name, section->target_kind);
	program->options.attach_btf_id = id;
	program->options.expected_attach_type = section->attach_type;
	return MIN(0, id);
}

static int program_keep(struct bpf_program *source, struct bpf_prog_load_opts *options, long index)
{
	struct bpf_insn empty[] = EMPTY_PROGRAM;
	size_t length = bpf_program__insn_cnt(source);

	if (!preparing)
		return 0;

	struct program *program = xzalloc(sizeof(*program));
	*program = (struct program){ .source = source,
				     .section = &sections[index],
				     .code = xmemdup(bpf_program__insns(source),
						     length * sizeof(*empty)),
				     .length = length,
				     .options = *options,
				     .lock = PTHREAD_MUTEX_INITIALIZER,
				     .fd = -1 };
	program->options.prog_flags |= program->section->flags;
	vec_push(&preparing->all, program);
	options->func_info = options->line_info = NULL;
	options->func_info_cnt = options->line_info_cnt = 0;
	return program_find_target(program, preparing->kernel_types)
		       ?: bpf_program__set_insns(source, empty, ARRAY_SIZE(empty));
}

static void sections_register(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(sections); i++) {
		LIBBPF_OPTS(libbpf_prog_handler_opts, handler, .cookie = i,
			    .prog_prepare_load_fn = program_keep);

		libbpf_register_prog_handler(sections[i].name, sections[i].told_type, 0, &handler);
	}
}

struct programs *programs_new(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	struct programs *programs = xzalloc(sizeof(*programs));

	pthread_once(&once, sections_register);
	programs->types_fd = memfd_create("types", MFD_CLOEXEC);
	programs->types_path = xasprintf("/proc/self/fd/%d", programs->types_fd);
	return programs;
}

void programs_free(struct programs *programs)
{
	if (!programs)
		return;
	programs->next_ahead = programs->ahead.count;
	vec_foreach(helper, &programs->helpers)
		pthread_join(*helper, NULL);
	vec_foreach(program, &programs->all) {
		closep(&(*program)->fd);
		free((*program)->code);
		free(*program);
	}
	vec_deinit(&programs->all);
	vec_deinit(&programs->ahead);
	vec_deinit(&programs->helpers);
	closep(&programs->types_fd);
	free(programs->types_path);
	free(programs);
}

struct bpf_object_open_opts programs_open_options(const struct programs *programs)
{
	LIBBPF_OPTS(bpf_object_open_opts, options, .btf_custom_path = programs->types_path);

	return options;
}

int programs_prepare(struct programs *programs, struct bpf_object_skeleton *object)
{
	cleanup(closep) int types_fd = take_fd(programs->types_fd);

	programs->kernel_types = btf__load_vmlinux_btf();
	if (!programs->kernel_types)
		return -errno;
	preparing = programs;

	int err =
		kernel_types_write(programs->kernel_types, bpf_object__btf(*object->obj), types_fd)
			?: bpf_object__load_skeleton(object);
	preparing = NULL;
	btf__free(take_ptr(programs->kernel_types));
	return err;
}

static int program_load(struct program *program)
{
	lock_scope(&program->lock);
	if (program->is_tried)
		return program->fd;

	cleanup(freep) char *log = links_log_new();
	program->options.log_buf = log;
	program->options.log_size = log ? LINKS_LOG_BYTES : 0;
	program->fd = bpf_prog_load(program->section->type, bpf_program__name(program->source),
				    LICENSE, program->code, program->length, &program->options);
	program->is_tried = true;
	if (program->fd < 0 && log)
		fputs(log, stderr);
	return program->fd;
}

static struct program *programs_find(const struct programs *programs,
				     const struct bpf_program *source)
{
	vec_foreach(program, &programs->all)
		if ((*program)->source == source)
			return *program;
	return NULL;
}

int programs_fd(struct programs *programs, const struct bpf_program *program)
{
	struct program *kept = programs_find(programs, program);

	return kept ? program_load(kept) : -ENOENT;
}

void programs_help(struct programs *programs, const struct bpf_program *end)
{
	size_t turn = programs->next_ahead;

	while (turn < programs->ahead.count && programs->ahead.items[turn]->source != end)
		if (atomic_compare_exchange_weak(&programs->next_ahead, &turn, turn + 1))
			program_load(programs->ahead.items[turn++]);
}

static void *helper_run(void *programs)
{
	programs_help(programs, NULL);
	return NULL;
}

void programs_load_ahead(struct programs *programs, struct bpf_program *const *list, size_t count)
{
	int others = cpus_count_usable() - 1;
	pthread_t helper;

	for (size_t i = 0; i < count; i++)
		if (bpf_program__autoload(list[i]))
			vec_push(&programs->ahead, programs_find(programs, list[i]));
	for (int i = 0; i < MAX(1, MIN(others, HELPERS_MAX)); i++)
		if (thread_start_aside(helper_run, programs, &helper) == 0)
			vec_push(&programs->helpers, helper);
}
