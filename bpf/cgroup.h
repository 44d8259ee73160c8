/* A task's place among the cgroups. */
#pragma once

#include "job.h"

#define CGROUP_DEPTH_MAX 64
#define CGROUP_NAME_MAX 256

static __always_inline struct cgroup *cgroup_parent(struct cgroup *cgroup)
{
	return BPF_CORE_READ(cgroup, self.parent, cgroup);
}

static __always_inline struct cgroup *task_cgroup(struct task_struct *task)
{
	return BPF_CORE_READ(task, cgroups, dfl_cgrp);
}

__noinline int cgroup_is_within(__u64 address, __u64 id)
{
	struct cgroup *cgroup = (void *)address;

	for (int i = 0; i < CGROUP_DEPTH_MAX && cgroup; i++) {
		if (BPF_CORE_READ(cgroup, kn, id) == id)
			return true;
		cgroup = cgroup_parent(cgroup);
	}
	return false;
}

static long cgroup_add_part(__u32 index __attribute__((unused)), struct job_loop *loop)
{
	struct job *job = loop->job;
	struct cgroup *cgroup = job->cgroup;
	const char *name = BPF_CORE_READ(cgroup, kn, name);
	__u64 used = job->used;

	opaque(used);
	if (used > RECORD_FILL_MAX)
		return 1;
	job->cgroup = cgroup_parent(cgroup);

	long size = bpf_probe_read_kernel_str(job->bytes + used, CGROUP_NAME_MAX, name);
	if (size <= 0)
		return 1;
	if (!job->cgroup) {
		job->bytes[used] = '\0';
		size = 1;
	}
	job->used += size;
	return !job->cgroup;
}

/* Sends the first `size` bytes of the job's record, and the path of the cgroup after them. */
__noinline int cgroup_send(__u32 number, __u64 address, __u32 kind, __u32 size)
{
	struct job_loop loop = { job_at(number) };

	if (!loop.job)
		return 0;
	loop.job->used = size;
	loop.job->cgroup = (void *)address;
	if (address)
		bpf_loop(CGROUP_DEPTH_MAX, cgroup_add_part, &loop, 0);
	return job_flush(number, kind, false);
}

static __always_inline void job_send_cgroup(struct job *job)
{
	cgroup_send(job->number, (__u64)task_cgroup(job->task), REC_CGROUP, sizeof(job->out));
}
