#include "kernel/links.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <sys/syscall.h>

#include "base/alloc.h"

#define SAMPLE_PERIOD_NS 50000

static int libbpf_print(enum libbpf_print_level level, const char *format, va_list args)
{
	return level == LIBBPF_WARN && getenv("JITSCOPE_BPF_LOG") ? vfprintf(stderr, format, args)
								  : 0;
}

void links_set_log(void)
{
	libbpf_set_print(libbpf_print);
}

char *links_log_new(void)
{
	return getenv("JITSCOPE_BPF_LOG") ? xzalloc(LINKS_LOG_BYTES) : NULL;
}

/* libbpf's own helpers keep two descriptors in a private object; a reaper needs the bare link. */
int link_perf_event(int program_fd, struct perf_event_attr *event, uint32_t tid, uint64_t cookie)
{
	LIBBPF_OPTS(bpf_link_create_opts, options, .perf_event.bpf_cookie = cookie);

	if (program_fd < 0)
		return program_fd;
	event->size = sizeof(*event);
	cleanup(closep) int fd = syscall(SYS_perf_event_open, event, (int)tid,
					 tid == ANY_THREAD ? 0 : -1, -1, PERF_FLAG_FD_CLOEXEC);
	if (fd < 0)
		return -errno;
	return bpf_link_create(program_fd, fd, BPF_PERF_EVENT, &options);
}

int link_sampler(int program_fd, uint32_t tid)
{
	struct perf_event_attr event = { .type = PERF_TYPE_SOFTWARE,
					 .config = PERF_COUNT_SW_CPU_CLOCK,
					 .sample_period = SAMPLE_PERIOD_NS };

	return link_perf_event(program_fd, &event, tid, 0);
}

int link_iterator(int program_fd, union bpf_iter_link_info *scope)
{
	LIBBPF_OPTS(bpf_link_create_opts, options, .iter_info = scope,
		    .iter_info_len = sizeof(*scope));

	return bpf_link_create(program_fd, 0, BPF_TRACE_ITER, &options);
}
