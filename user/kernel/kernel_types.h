/*
 * The few of the kernel's types that BPF programs name. To relocate them, libbpf goes through all
 * the types that it is given once for each of ours, which takes 70 ms on the kernel's own list.
 */
#pragma once

#include <bpf/btf.h>

/* Writes as raw BTF the kernel's types that have a name in `own`. Their pointers are to void. */
int kernel_types_write(const struct btf *kernel, const struct btf *own, int fd);
