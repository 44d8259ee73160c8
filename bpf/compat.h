/* Reads of kernel state that differ between kernels, and the kernel's constants that we need. */
#pragma once

#include "vmlinux.h"

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "recipe.h"
#include "records.h"

#define PAGE_SIZE 4096ULL

#define SIGQUIT 3
#define SIGILL 4
#define SIGTRAP 5
#define SIGABRT 6
#define SIGBUS 7
#define SIGFPE 8
#define SIGKILL 9
#define SIGSEGV 11
#define SIGALRM 14
#define SIGCHLD 17
#define SIGXCPU 24
#define SIGXFSZ 25
#define SIGVTALRM 26
#define SIGPROF 27
#define SIGSYS 31
#define SIGNAL_BIT(number) (1ULL << (((number)-1) & 63))

#define SI_KERNEL 0x80
#define SA_NODEFER 0x40000000
#define SIGNAL_GROUP_EXIT 0x04
#define SIGNAL_UNKILLABLE 0x40
#define PF_EXITING 0x04

#define VM_READ 0x1
#define VM_WRITE 0x2
#define VM_EXEC 0x4
#define VM_SHARED 0x8 /* and its file is open for writing */
#define VM_MAYSHARE 0x80
#define VM_ACCOUNT 0x100000
#define VM_NORESERVE 0x200000

#define OVERLAYFS_SUPER_MAGIC 0x794c7630
#define MNT_NS_INTERNAL ((void *)-22L)

/* Hides what the compiler knows of a value, so that it keeps a check that the verifier needs. */
#define opaque(variable) asm volatile("" : "+r"(variable))

static __always_inline void file_read_id(struct file *file, struct file_id *ret)
{
	struct inode *inode = BPF_CORE_READ(file, f_inode);
	struct inode___until_6_10 *renamed = (void *)inode;
	struct inode___until_6_6 *old = (void *)inode;

	ret->inode = BPF_CORE_READ(inode, i_ino);
	ret->size = BPF_CORE_READ(inode, i_size);
	if (bpf_core_field_exists(inode->i_mtime_sec))
		ret->mtime_s = BPF_CORE_READ(inode, i_mtime_sec);
	else if (bpf_core_field_exists(renamed->__i_mtime))
		ret->mtime_s = BPF_CORE_READ(renamed, __i_mtime.tv_sec);
	else
		ret->mtime_s = BPF_CORE_READ(old, i_mtime.tv_sec);
}

static __always_inline struct mount *mount_of(struct vfsmount *vfsmount)
{
	return (void *)vfsmount - bpf_core_field_offset(struct mount, mnt);
}

/* Since 6.7, overlayfs maps the layer's file and keeps the path that the process knows beside it.
 */
static __always_inline struct path *file_user_path(struct file *file)
{
	struct backing_file *backing = (void *)file;
	struct mount *mount = mount_of(BPF_CORE_READ(file, f_path.mnt));

	if (bpf_core_field_exists(backing->user_path) &&
	    (void *)BPF_CORE_READ(mount, mnt_ns) == MNT_NS_INTERNAL &&
	    BPF_CORE_READ(backing, user_path.dentry, d_sb, s_magic) == OVERLAYFS_SUPER_MAGIC)
		return __builtin_preserve_access_index(&backing->user_path);
	return __builtin_preserve_access_index(&file->f_path);
}

/* `counter` is a literal: 0 file, 1 anonymous, 2 swap, 3 shared. */
#define mm_pages(mm, counter)                                                                      \
	({                                                                                         \
		__s64 pages_ = 0;                                                                  \
		if (bpf_core_type_exists(struct mm_rss_stat))                                      \
			bpf_core_read(&pages_, sizeof(pages_),                                     \
				      &((struct mm_struct___6_1 *)(mm))->rss_stat.count[counter]); \
		else                                                                               \
			bpf_core_read(&pages_, sizeof(pages_), &(mm)->rss_stat[counter].count);    \
		pages_ < 0 ? 0 : pages_;                                                           \
	})

static __always_inline bool task_is_in_group_exit(struct task_struct *task)
{
	return BPF_CORE_READ(task, signal, flags) & SIGNAL_GROUP_EXIT;
}

/* The member's width varies. */
static __always_inline bool task_is_on_cpu(struct task_struct *task)
{
	return BPF_CORE_READ_BITFIELD_PROBED(task, on_cpu);
}
