#include "kernel/kernel.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <linux/hw_breakpoint.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "base/descriptors.h"
#include "capture.skel.h"
#include "hook.h"
#include "kernel/links.h"
#include "kernel/programs.h"

#define JOBS_PER_CPU 8
#define JOBS_MIN 64
#define CRASH_RESERVE_MIN (3U << 20) /* a whole stack, the mappings and the runtime's tables */
#define VERDICT_RESERVE (64U << 10)
#define SWEEP_RETRY_NS NS_PER_S
#define FILE_KINDS_MAX 16384
#define IGNORED_MAX 8192
#define TRACE_SLOTS (1U << 18) /* in each of the two tables */
#define FULL_THREAD_BUFFERS_MIN 16
#define UPROBE_TYPE_PATH "/sys/bus/event_source/devices/uprobe/type"

/* BPF_TRACE_UPROBE_MULTI and its part of union bpf_attr, which Debian 12's libbpf predates. */
#define ATTACH_UPROBE_SET 48

struct uprobe_set_request {
	__u32 program_fd, target_fd, attach_type, link_flags;
	__u64 path, offsets, semaphore_offsets, cookies;
	__u32 count, flags;
	__s32 pid;
	__u32 padding;
};

struct kernel {
	struct capture_bpf *bpf;
	struct programs *programs;
	struct ring_buffer *ring;
	fd_list links;
	int rename_link;
	int uprobe_type; /* the perf event type; negative if the kernel has none */
	bool has_uprobe_sets;
};

static int read_uprobe_type(void)
{
	cleanup(fclosep) FILE *file = fopen(UPROBE_TYPE_PATH, "re");
	char line[16];

	return file && fgets(line, sizeof(line), file) ? (int)strtol(line, NULL, 10) : -1;
}

static int kernel_configure(struct capture_bpf *bpf, uint32_t ring_bytes)
{
	uint64_t reserve = ring_bytes / 8 > CRASH_RESERVE_MIN ? ring_bytes / 8 : CRASH_RESERVE_MIN;
	uint64_t shared = ring_bytes - reserve;
	int jobs = libbpf_num_possible_cpus() * JOBS_PER_CPU;

	bpf->rodata->job_count = jobs > JOBS_MIN ? jobs : JOBS_MIN;
	bpf->rodata->tier_limit[TIER_TRACE] = shared / 8 * 3;
	bpf->rodata->tier_limit[TIER_ROUTINE] = shared / 2;
	bpf->rodata->tier_limit[TIER_STACKS] = shared - shared / 16;
	bpf->rodata->tier_limit[TIER_THREADS] = shared;
	bpf->rodata->tier_limit[TIER_CRASH] = ring_bytes - VERDICT_RESERVE;
	bpf->rodata->tier_limit[TIER_VERDICT] = ring_bytes;
	return bpf_map__set_max_entries(bpf->maps.jobs, bpf->rodata->job_count)
		       ?: bpf_map__set_max_entries(bpf->maps.records, ring_bytes);
}

static int kernel_configure_snapshots(struct capture_bpf *bpf, uint64_t signals)
{
	bpf->rodata->snapshot_signals = signals;
	if (signals)
		return 0;
	return bpf_program__set_autoload(bpf->progs.on_snapshot_exit, false)
		       ?: bpf_map__set_map_flags(bpf->maps.snapshots, BPF_F_NO_PREALLOC);
}

static int kernel_configure_trace(struct capture_bpf *bpf, uint32_t thread_slots)
{
	bpf->bss->tracing.thread_slots = thread_slots;
	return bpf_map__set_max_entries(bpf->maps.thread_slots,
					MAX(TRACE_SLOTS, FULL_THREAD_BUFFERS_MIN * thread_slots))
		       ?: bpf_map__set_max_entries(bpf->maps.process_slots, TRACE_SLOTS);
}

static int kernel_configure_scope(struct capture_bpf *bpf, struct kernel_options options)
{
	bpf->rodata->has_host_scope = options.has_host_scope;
	bpf->bss->host.cgroup_id = options.cgroup_id;
	bpf_program__set_autoload(bpf->progs.on_cgroup_move, options.cgroup_id);
	if (!options.has_host_scope)
		return 0;
	return bpf_map__set_max_entries(bpf->maps.file_kinds, FILE_KINDS_MAX)
		       ?: bpf_map__set_max_entries(bpf->maps.held_roots, ROOTS_MAX)
		       ?: bpf_map__set_max_entries(bpf->maps.ignored, IGNORED_MAX);
}

static int kernel_prepare(struct kernel *kernel, struct kernel_options options)
{
	struct capture_bpf *bpf = kernel->bpf;

	bpf_program__set_expected_attach_type(bpf->progs.on_probe_of_set, ATTACH_UPROBE_SET);
	bpf_program__set_expected_attach_type(bpf->progs.on_hook_of_set, ATTACH_UPROBE_SET);
	bpf_program__set_autoload(bpf->progs.on_probe_of_set, kernel->has_uprobe_sets);
	bpf_program__set_autoload(bpf->progs.on_hook_of_set, kernel->has_uprobe_sets);
	bpf_program__set_autoload(bpf->progs.on_hook, !kernel->has_uprobe_sets);
	return kernel_configure(bpf, options.ring_bytes)
		       ?: kernel_configure_snapshots(bpf, options.snapshot_signals)
		       ?: kernel_configure_trace(bpf, options.thread_slots)
		       ?: kernel_configure_scope(bpf, options)
		       ?: programs_prepare(kernel->programs, bpf->skeleton);
}

static struct bpf_program *kernel_probe_program(const struct kernel *kernel)
{
	return kernel->has_uprobe_sets ? kernel->bpf->progs.on_probe_of_set
				       : kernel->bpf->progs.on_probe;
}

static int kernel_link_tracepoint(struct kernel *kernel, const struct bpf_program *program)
{
	int fd = programs_fd(kernel->programs, program);

	return fd < 0 ? fd : bpf_raw_tracepoint_open(NULL, fd);
}

/* The large ones come first, so that the CPUs end together. The sampler is not waited for. */
static void kernel_begin_loading(struct kernel *kernel)
{
	const __auto_type progs = &kernel->bpf->progs;
	struct bpf_program *const list[] = {
		kernel_probe_program(kernel),
		progs->on_signal_deliver,
		progs->on_sweep,
		progs->on_snapshot_exit,
		progs->on_signal_generate,
		progs->on_exit,
		progs->on_fork,
		progs->on_exec,
		progs->on_rename,
		progs->on_mmap,
		progs->on_cgroup_move,
		progs->on_oom_kill,
		progs->on_sample,
	};

	programs_load_ahead(kernel->programs, list, ARRAY_SIZE(list));
}

/* A tracepoint runs its programs in the order of their attachment. */
static int kernel_attach(struct kernel *kernel)
{
	const __auto_type progs = &kernel->bpf->progs;
	struct bpf_program *const tracepoints[] = {
		progs->on_snapshot_exit,  progs->on_exit,
		progs->on_fork,		  progs->on_exec,
		progs->on_mmap,		  progs->on_oom_kill,
		progs->on_cgroup_move,	  progs->on_signal_generate,
		progs->on_signal_deliver,
	};

	programs_help(kernel->programs, progs->on_sample);
	/* A report says so if it lacks one. */
	bpf_prog_test_run_opts(bpf_program__fd(progs->find_symbols), NULL);
	for (size_t i = 0; i < ARRAY_SIZE(tracepoints); i++) {
		if (!bpf_program__autoload(tracepoints[i]))
			continue;

		int link = kernel_link_tracepoint(kernel, tracepoints[i]);
		if (link < 0)
			return link;
		vec_push(&kernel->links, link);
	}

	int sweep = programs_fd(kernel->programs, progs->on_sweep);
	int probe = programs_fd(kernel->programs, kernel_probe_program(kernel));
	return MIN(0, MIN(sweep, probe));
}

/*
 * A child has no business with other processes' stacks or with BPF's settings, and copying the
 * ring's page tables would take each fork several milliseconds. libbpf does not tell its address.
 */
static void maps_keep_from_children(void)
{
	cleanup(fclosep) FILE *file = fopen("/proc/self/maps", "re");
	char line[PATH_MAX + 128];
	void *start, *end;

	while (file && fgets(line, sizeof(line), file))
		if (strstr(line, " anon_inode:bpf-map") && sscanf(line, "%p-%p", &start, &end) == 2)
			madvise(start, (char *)end - (char *)start, MADV_DONTFORK);
}

static int attach_uprobe_set(int program_fd, int pid, const char *path, const uint64_t *offsets,
			     const uint64_t *cookies, size_t count)
{
	struct uprobe_set_request request = {
		.program_fd = program_fd,
		.attach_type = ATTACH_UPROBE_SET,
		.path = (uintptr_t)path,
		.offsets = (uintptr_t)offsets,
		.cookies = (uintptr_t)cookies,
		.count = count,
		.pid = pid,
	};

	if (program_fd < 0)
		return program_fd;

	int link = syscall(SYS_bpf, BPF_LINK_CREATE, &request, sizeof(request));
	return link < 0 ? -errno : link;
}

/*
 * A kernel with sets refuses a folder as EBADF. The first such kernels fired for one thread of the
 * process only; the change that mended that also made a negative pid EINVAL.
 */
static bool kernel_probe_uprobe_sets(void)
{
	const struct bpf_insn empty[] = EMPTY_PROGRAM;
	LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = ATTACH_UPROBE_SET);
	cleanup(closep) int program = bpf_prog_load(BPF_PROG_TYPE_KPROBE, NULL, "GPL", empty,
						    ARRAY_SIZE(empty), &options);
	const uint64_t zero = 0;

	return program >= 0 &&
	       attach_uprobe_set(program, getpid(), "/", &zero, &zero, 1) == -EBADF &&
	       attach_uprobe_set(program, -1, "/", &zero, &zero, 1) == -EINVAL;
}

int kernel_open(struct kernel_options options, kernel_record_handler *handler, void *context,
		struct kernel **ret)
{
	cleanup(kernel_freep) struct kernel *kernel = xzalloc(sizeof(*kernel));

	links_set_log();
	kernel->programs = programs_new();
	kernel->rename_link = -1;
	kernel->uprobe_type = read_uprobe_type();

	const struct bpf_object_open_opts open_options = programs_open_options(kernel->programs);
	kernel->bpf = capture_bpf__open_opts(&open_options);
	if (!kernel->bpf)
		return errno ? -errno : -ENOMEM;

	kernel->has_uprobe_sets = kernel_probe_uprobe_sets();

	int err = kernel_prepare(kernel, options);
	if (err)
		return err;
	kernel_begin_loading(kernel);
	kernel->ring = ring_buffer__new(kernel_ring_fd(kernel), handler, context, NULL);
	if (!kernel->ring)
		return errno ? -errno : -ENOMEM;
	maps_keep_from_children();
	err = kernel_attach(kernel);
	if (err)
		return err;
	*ret = take_ptr(kernel);
	return 0;
}

void kernel_free(struct kernel *kernel)
{
	if (!kernel)
		return;
	ring_buffer__free(kernel->ring);
	vec_foreach(link, &kernel->links)
		close(*link);
	vec_deinit(&kernel->links);
	closep(&kernel->rename_link);
	programs_free(kernel->programs);
	capture_bpf__destroy(kernel->bpf);
	free(kernel);
}

int kernel_ring_fd(const struct kernel *kernel)
{
	return bpf_map__fd(kernel->bpf->maps.records);
}

void kernel_drain(struct kernel *kernel)
{
	ring_buffer__consume(kernel->ring);
}

uint64_t kernel_unwatched_processes(const struct kernel *kernel)
{
	return kernel->bpf->bss->unwatched_processes;
}

uint64_t kernel_lost_records(const struct kernel *kernel)
{
	return kernel->bpf->bss->lost_records;
}

struct sent_signal kernel_sent_signal(const struct kernel *kernel, int number)
{
	return kernel->bpf->bss->sent_signals[number - 1];
}

static int map_set(const struct bpf_map *map, const void *key, const void *value)
{
	return value ? bpf_map_update_elem(bpf_map__fd(map), key, value, BPF_ANY)
		     : bpf_map_delete_elem(bpf_map__fd(map), key);
}

int kernel_set_book(struct kernel *kernel, const struct file_id *file,
		    const struct recipe_book *book)
{
	return map_set(kernel->bpf->maps.books, file, book);
}

int kernel_set_site(struct kernel *kernel, uint64_t cookie, const struct probe_site *site)
{
	return map_set(kernel->bpf->maps.sites, &cookie, site);
}

void kernel_set_file_kind(struct kernel *kernel, const struct file_key *key,
			  const enum file_kind *kind)
{
	map_set(kernel->bpf->maps.file_kinds, key, kind);
}

void kernel_set_root(struct kernel *kernel, uint64_t key, bool is_held)
{
	map_set(kernel->bpf->maps.held_roots, &key, is_held ? &(uint32_t){ true } : NULL);
}

struct host_config *kernel_host_config(struct kernel *kernel)
{
	return &kernel->bpf->bss->host;
}

int kernel_set_process_book(struct kernel *kernel, const struct process_book_key *key,
			    const struct recipe_book *book)
{
	return map_set(kernel->bpf->maps.process_books, key, book);
}

void kernel_set_control(struct kernel *kernel, uint64_t process_key,
			const struct process_control *control)
{
	map_set(kernel->bpf->maps.controls, &process_key, control);
}

int kernel_add_tally(struct kernel *kernel, uint64_t process_key)
{
	return bpf_map_update_elem(bpf_map__fd(kernel->bpf->maps.tallies), &process_key,
				   &(struct tally){ 0 }, BPF_NOEXIST);
}

void kernel_remove_tally(struct kernel *kernel, uint64_t process_key)
{
	bpf_map_delete_elem(bpf_map__fd(kernel->bpf->maps.tallies), &process_key);
	bpf_map_delete_elem(bpf_map__fd(kernel->bpf->maps.plans), &process_key);
}

int kernel_get_tally(struct kernel *kernel, uint64_t process_key, struct tally *ret)
{
	return bpf_map_lookup_elem(bpf_map__fd(kernel->bpf->maps.tallies), &process_key, ret);
}

int kernel_set_plan(struct kernel *kernel, uint64_t process_key, const struct counter_plan *plan)
{
	return bpf_map_update_elem(bpf_map__fd(kernel->bpf->maps.plans), &process_key, plan,
				   BPF_ANY);
}

int kernel_get_plan(struct kernel *kernel, uint64_t process_key, struct counter_plan *ret)
{
	return bpf_map_lookup_elem(bpf_map__fd(kernel->bpf->maps.plans), &process_key, ret);
}

int kernel_attach_uprobe(struct kernel *kernel, uint32_t tid, int file_fd, uint64_t file_offset,
			 uint64_t cookie)
{
	cleanup(freep) char *path = xasprintf("/proc/self/fd/%d", file_fd);
	struct perf_event_attr event = { .type = kernel->uprobe_type,
					 .uprobe_path = (uintptr_t)path,
					 .probe_offset = file_offset };

	if (kernel->uprobe_type < 0)
		return -EOPNOTSUPP;
	return link_perf_event(programs_fd(kernel->programs, kernel->bpf->progs.on_probe), &event,
			       tid, cookie);
}

int kernel_attach_uprobe_set(struct kernel *kernel, uint32_t pid, int file_fd,
			     const uint64_t *file_offsets, const uint64_t *cookies, size_t count)
{
	cleanup(freep) char *path = xasprintf("/proc/self/fd/%d", file_fd);

	if (!kernel->has_uprobe_sets)
		return -EOPNOTSUPP;
	return pid ? attach_uprobe_set(
			     programs_fd(kernel->programs, kernel->bpf->progs.on_probe_of_set), pid,
			     path, file_offsets, cookies, count)
		   : -ESRCH;
}

int kernel_attach_sampler(struct kernel *kernel, uint32_t tid)
{
	return link_sampler(programs_fd(kernel->programs, kernel->bpf->progs.on_sample), tid);
}

struct trace_config *kernel_trace_config(struct kernel *kernel)
{
	return &kernel->bpf->bss->tracing;
}

struct hook_news kernel_hook_news(const struct kernel *kernel)
{
	return kernel->bpf->bss->hook_news;
}

struct trace_maps kernel_trace_maps(const struct kernel *kernel)
{
	return (struct trace_maps){ bpf_map__fd(kernel->bpf->maps.trace_states),
				    bpf_map__fd(kernel->bpf->maps.thread_slots),
				    bpf_map__fd(kernel->bpf->maps.process_slots),
				    bpf_map__fd(kernel->bpf->maps.breakpoints) };
}

int kernel_follow_renames(struct kernel *kernel, bool follows)
{
	if (!follows) {
		closep(&kernel->rename_link);
		kernel->rename_link = -1;
		return 0;
	}
	if (kernel->rename_link < 0)
		kernel->rename_link = kernel_link_tracepoint(kernel, kernel->bpf->progs.on_rename);
	return MIN(0, kernel->rename_link);
}

/* The file is this watcher's own, so the probe needs no pid, and is there before any process is. */
int kernel_attach_hook(struct kernel *kernel, int file_fd, uint64_t offset)
{
	cleanup(freep) char *path = xasprintf("/proc/self/fd/%d", file_fd);
	const uint64_t cookie = 0;
	struct perf_event_attr event = { .type = kernel->uprobe_type,
					 .uprobe_path = (uintptr_t)path,
					 .probe_offset = offset };
	int program = programs_fd(kernel->programs, kernel->has_uprobe_sets
							    ? kernel->bpf->progs.on_hook_of_set
							    : kernel->bpf->progs.on_hook);

	if (kernel->has_uprobe_sets)
		return attach_uprobe_set(program, 0, path, &offset, &cookie, 1);
	return kernel->uprobe_type < 0 ? -EOPNOTSUPP
				       : link_perf_event(program, &event, ANY_THREAD, cookie);
}

int kernel_attach_breakpoint(struct kernel *kernel, uint32_t tid, uint64_t address)
{
	struct perf_event_attr event = { .type = PERF_TYPE_BREAKPOINT,
					 .bp_type = HW_BREAKPOINT_X,
					 .bp_addr = address,
					 .bp_len = sizeof(long),
					 .sample_period = 1,
					 .exclude_kernel = true,
					 .inherit = true,
					 .inherit_thread = true,
					 .remove_on_exec = true };

	return link_perf_event(programs_fd(kernel->programs, kernel->bpf->progs.on_breakpoint),
			       &event, tid, 0);
}

/* Reads to the end, since the iterator stops whenever its reader does. */
static ssize_t iterator_read(int fd, char *printed, size_t size)
{
	char surplus[4096];
	size_t done = 0;

	for (;;) {
		ssize_t got = done < size ? read(fd, printed + done, size - done)
					  : read(fd, surplus, sizeof(surplus));

		if (got == 0)
			return done;
		if (got < 0 && errno != EAGAIN && errno != EINTR)
			return -errno;
		if (got > 0 && done < size)
			done += got;
	}
}

/* Leaves in `request` what BPF made of it. */
static ssize_t sweep_pass(struct kernel *kernel, int link, struct sweep_request *request,
			  void *printed, size_t size)
{
	int requests = bpf_map__fd(kernel->bpf->maps.requests);
	uint32_t own_tid = gettid();
	cleanup(closep) int fd = bpf_iter_create(link);
	int err = fd < 0 ? fd : bpf_map_update_elem(requests, &own_tid, request, BPF_ANY);

	if (err)
		return err;

	ssize_t result = iterator_read(fd, printed, size);
	return bpf_map_lookup_and_delete_elem(requests, &own_tid, request) ?: result;
}

ssize_t kernel_sweep(struct kernel *kernel, uint32_t pid, struct sweep_request request,
		     void *printed, size_t size)
{
	union bpf_iter_link_info scope = { .task.pid = pid };
	uint64_t deadline_ns = clock_now_ns() + SWEEP_RETRY_NS;

	/* To the kernel, 0 means every process. */
	if (!pid)
		return -ESRCH;

	cleanup(closep) int link =
		link_iterator(programs_fd(kernel->programs, kernel->bpf->progs.on_sweep), &scope);
	if (link < 0)
		return link;

	/* The kernel ends a pass early, and silently, if the thread that it just visited exits. */
	for (;;) {
		struct sweep_request pass = request;
		ssize_t result = sweep_pass(kernel, link, &pass, printed, size);

		if (result < 0 || pass.mode == SWEEP_DONE || !pass.is_cut ||
		    clock_now_ns() >= deadline_ns)
			return result;
	}
}

struct own_programs *own_programs_new(void)
{
	links_set_log();
	return (struct own_programs *)capture_bpf__open();
}

void own_programs_free(struct own_programs *programs)
{
	capture_bpf__destroy((struct capture_bpf *)programs);
}

bool own_programs_have(const struct own_programs *programs, const char *function)
{
	const struct btf *types = bpf_object__btf(((const struct capture_bpf *)programs)->obj);

	return types && btf__find_by_name_kind(types, function, BTF_KIND_FUNC) > 0;
}
