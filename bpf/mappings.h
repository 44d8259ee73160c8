/* Sends a process's code, assemblies and privately mapped files, which /proc cannot tell once it
 * is dead. */
#pragma once

#include "vma.h"

#define PATH_PARTS_MAX 128
#define PATH_PART_MAX 256
#define VMA_SLOTS_MAX (1 << 18) /* areas and the holes between them */
#define MAPPINGS_MAX 8192

static long path_add_part(__u32 index __attribute__((unused)), struct job_loop *loop)
{
	struct job *job = loop->job;
	struct path_walk *walk = &job->path;
	struct vfsmount *vfsmount = walk->vfsmount;
	struct dentry *dentry = walk->dentry;

	if (dentry == walk->root.dentry && vfsmount == walk->root.mnt) {
		walk->reached_root = true;
		return 1;
	}
	if (dentry == BPF_CORE_READ(vfsmount, mnt_root)) {
		struct mount *mount = mount_of(vfsmount);
		struct mount *parent = BPF_CORE_READ(mount, mnt_parent);

		walk->dentry = BPF_CORE_READ(mount, mnt_mountpoint);
		walk->vfsmount = (void *)parent + bpf_core_field_offset(struct mount, mnt);
		walk->reached_root = parent == mount;
		return walk->reached_root ? 1 : 0;
	}

	const unsigned char *name = BPF_CORE_READ(dentry, d_name.name);
	__u64 used = job->used;

	opaque(used);
	if (used > RECORD_FILL_MAX)
		return 1;
	long size = bpf_probe_read_kernel_str(job->bytes + used, PATH_PART_MAX, name);
	if (size <= 0)
		return 1;
	job->used += size;

	/* A memfd has no folder: it is its own parent. */
	walk->dentry = BPF_CORE_READ(dentry, d_parent);
	walk->reached_root = walk->dentry == dentry;
	return walk->reached_root ? 1 : 0;
}

/* Sends job->mapping, with the identity and path of `file` if that is not 0. */
__noinline int mapping_send(__u32 number, __u64 file_address, __u32 wake)
{
	struct job_loop loop = { job_at(number) };
	struct file *file = (void *)file_address;
	struct job *job = loop.job;

	if (!job)
		return 0;
	job->used = sizeof(job->mapping);
	if (file) {
		file_read_id(file, &job->mapping.file);
		job->mapping.device = BPF_CORE_READ(file, f_inode, i_sb, s_dev);
		job->mapping.flags |= MAPPING_FILE;
	}
	if (file && file != job->path.last_file) {
		struct path *path = file_user_path(file);
		struct task_struct *task = job->task;
		struct fs_struct *fs = BPF_CORE_READ(task, fs);

		job->path.root.mnt = BPF_CORE_READ(fs, root.mnt);
		job->path.root.dentry = BPF_CORE_READ(fs, root.dentry);
		job->path.vfsmount = BPF_CORE_READ(path, mnt);
		job->path.dentry = BPF_CORE_READ(path, dentry);
		job->path.reached_root = false;
		bpf_loop(PATH_PARTS_MAX, path_add_part, &loop, 0);
		if (!job->path.reached_root)
			job->mapping.flags |= MAPPING_PATH_CUT;
	}
	job->path.last_file = file;
	return job_flush(number, REC_MAPPING, wake);
}

/* Notes a file that has recipes, to run them once all mappings are sent. */
static __always_inline void mapping_note_book(struct job *job, struct vm_area_struct *vma)
{
	struct recipe_book *book = bpf_map_lookup_elem(&books, &job->mapping.file);
	__u64 count = job->book_count;

	opaque(count);
	if (!book || count >= DEATH_BOOKS_MAX)
		return;
	job->books[count].file = job->mapping.file;
	job->books[count].base =
		BPF_CORE_READ(vma, vm_start) - job->mapping.offset - book->text_shift;
	job->book_count++;
}

/*
 * Uprobes give code private pages, but the file has the instructions that count. One that is placed
 * as a library is loaded marks all its parts so; those that were ever writable stay accounted.
 */
static __always_inline bool mapping_is_pristine(struct vm_area_struct *vma, __u64 vm_flags)
{
	return !BPF_CORE_READ(vma, anon_vma) || (vm_flags & (VM_EXEC | VM_WRITE)) == VM_EXEC ||
	       !(vm_flags & (VM_WRITE | VM_ACCOUNT | VM_NORESERVE));
}

/* .NET maps them shared, as databases do thousands of files that a report has no use for. */
static __always_inline bool file_is_assembly(struct file *file)
{
	struct dentry *dentry = BPF_CORE_READ(file, f_path.dentry);
	const unsigned char *end =
		BPF_CORE_READ(dentry, d_name.name) + BPF_CORE_READ(dentry, d_name.len);
	__u32 suffix = 0;

	bpf_probe_read_kernel(&suffix, sizeof(suffix), end - sizeof(suffix));
	return suffix_is_of_assembly(suffix);
}

static __always_inline void mapping_send_area(struct job *job, struct vm_area_struct *vma)
{
	struct file *file = BPF_CORE_READ(vma, vm_file);
	__u64 vm_flags = BPF_CORE_READ(vma, vm_flags);
	struct rec_mapping *mapping = &job->mapping;
	struct mm_struct *mm = job->mm;

	/* .NET's generated code is shared memory, which it writes through another mapping. */
	if (vm_flags & VM_SHARED)
		file = NULL;
	if (!(vm_flags & VM_EXEC) && (!file || (vm_flags & VM_MAYSHARE && !file_is_assembly(file))))
		return;
	if (++job->path.mapping_count > MAPPINGS_MAX) {
		job->lost_records++;
		return;
	}

	*mapping = (struct rec_mapping){};
	mapping->start = BPF_CORE_READ(vma, vm_start);
	mapping->end = BPF_CORE_READ(vma, vm_end);
	if (vm_flags & VM_EXEC)
		mapping->flags |= MAPPING_EXECUTABLE;
	if (mapping->start == (__u64)BPF_CORE_READ(mm, context.vdso))
		mapping->flags |= MAPPING_VDSO;
	if (file) {
		mapping->offset = BPF_CORE_READ(vma, vm_pgoff) * PAGE_SIZE;
		if (mapping_is_pristine(vma, vm_flags))
			mapping->flags |= MAPPING_PRISTINE;
		/* On overlayfs, the mapping has another file than the program, with its path. */
		struct path *path = file_user_path(file);
		if (BPF_CORE_READ(path, dentry) == BPF_CORE_READ(mm, exe_file, f_path.dentry))
			mapping->flags |= MAPPING_MAIN;
	}
	mapping_send(job->number, (__u64)file, false);
	if (file && (vm_flags & VM_EXEC))
		mapping_note_book(job, vma);
}

static long mappings_send_next(__u32 index __attribute__((unused)), struct job_loop *loop)
{
	struct vm_area_struct *vma = vma_current(loop->job);

	if (vma)
		mapping_send_area(loop->job, vma);
	return vma_advance(loop->job) ? 0 : 1;
}

__noinline int mappings_send(__u32 number)
{
	struct job_loop loop = { job_at(number) };

	if (!loop.job || !vma_seek(number, 0))
		return 0;
	loop.job->path.last_file = NULL;
	loop.job->path.mapping_count = 0;
	loop.job->book_count = 0;
	bpf_loop(VMA_SLOTS_MAX, mappings_send_next, &loop, 0);
	return 0;
}
