/*
 * Finds a process's memory areas by reading its maple tree (Linux 6.1 and later). The helpers for
 * this need the mmap lock, which cannot be taken twice with interrupts off. Without the lock a
 * node may be stale, so each area is checked to belong to the process.
 */
#pragma once

#include "job.h"

#define MAPLE_DEPTH_MAX 12
#define MAPLE_LEAF 1
#define MAPLE_RANGE 2
#define MAPLE_ARANGE 3

/* A node is its parent, N pivots and N + 1 slots. A pivot is the last address of its slot. */
#define MAPLE_RANGE_PIVOTS 15
#define MAPLE_ARANGE_PIVOTS 9

/* The bound is applied here, or a verifier that joins paths checks the whole program again. */
static __always_inline __u64 vma_node_word(const struct vma_cursor *cursor, __u64 index)
{
	opaque(index);
	return cursor->words[index % MAPLE_NODE_WORDS];
}

static __always_inline void vma_load_slot(struct vma_cursor *cursor, __u32 pivots)
{
	__u64 slot = cursor->slot;
	__u64 pivot = vma_node_word(cursor, 1 + slot);

	cursor->slot_last = slot >= pivots || (slot && !pivot) ? cursor->node_last : pivot;
	cursor->entry = vma_node_word(cursor, 1 + pivots + slot);
}

static long vma_descend(__u32 depth __attribute__((unused)), struct job_loop *loop)
{
	struct vma_cursor *cursor = &loop->job->vma;
	__u32 type = (cursor->node >> 3) & 0xf;
	__u32 pivots = type == MAPLE_ARANGE ? MAPLE_ARANGE_PIVOTS : MAPLE_RANGE_PIVOTS;
	__u32 slot = 0;

	if (type < MAPLE_LEAF || type > MAPLE_ARANGE ||
	    bpf_probe_read_kernel(cursor->words, sizeof(cursor->words),
				  (void *)(cursor->node & ~0xffULL)))
		return 1;

	for (; slot < MAPLE_RANGE_PIVOTS; slot++) {
		__u64 pivot = vma_node_word(cursor, 1 + slot);

		opaque(pivots); /* The loop keeps its fixed bound. */
		if (slot == pivots || pivot >= cursor->address || (slot && !pivot))
			break;
	}
	cursor->slot = slot;
	vma_load_slot(cursor, pivots);
	if (type == MAPLE_LEAF) {
		cursor->in_leaf = true;
		return 1;
	}
	cursor->node = cursor->entry;
	cursor->node_last = cursor->slot_last;
	return 0;
}

/* Moves to the slot that covers `address`. Returns 0 if the tree cannot be read. */
__noinline int vma_seek(__u32 number, __u64 address)
{
	struct job_loop loop = { job_at(number) };

	if (!loop.job)
		return 0;

	struct vma_cursor *cursor = &loop.job->vma;
	struct mm_struct *mm = loop.job->mm;

	cursor->address = address;
	cursor->node = (__u64)BPF_CORE_READ(mm, mm_mt.ma_root);
	cursor->node_last = ~0ULL;
	cursor->in_leaf = false;
	bpf_loop(MAPLE_DEPTH_MAX, vma_descend, &loop, 0);
	return (int)cursor->in_leaf;
}

/* Moves to the next slot. Returns false after the last. */
static __always_inline bool vma_advance(struct job *job)
{
	struct vma_cursor *cursor = &job->vma;

	if (cursor->slot_last == ~0ULL)
		return false;
	if (cursor->slot_last >= cursor->node_last)
		return vma_seek(job->number, cursor->slot_last + 1);
	cursor->slot++;
	vma_load_slot(cursor, MAPLE_RANGE_PIVOTS);
	return true;
}

/* The area in the current slot, or NULL for a hole. */
static __always_inline struct vm_area_struct *vma_current(struct job *job)
{
	struct vm_area_struct *vma = (void *)job->vma.entry;

	return vma && BPF_CORE_READ(vma, vm_mm) == job->mm ? vma : NULL;
}

static __always_inline struct vm_area_struct *vma_find(struct job *job, __u64 address)
{
	return vma_seek(job->number, address) ? vma_current(job) : NULL;
}
