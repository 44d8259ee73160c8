/*
 * Loads a BPF object through a loader program that libbpf writes. The kernel then does the CO-RE
 * relocations, which spares reading and parsing its BTF: 15 ms of a command that takes about 40.
 * `bpftool gen skeleton -L` does the same, but Debian 12's writes code that its libbpf cannot
 * build.
 */
#pragma once

#include <bpf/libbpf.h>

struct loaded;

/* `object` is open and not loaded, and must outlive the result. Its own descriptors stay unset. */
int loaded_new(struct bpf_object *object, struct loaded **ret);
void loaded_free(struct loaded *loaded);

int loaded_map_fd(const struct loaded *loaded, const struct bpf_map *map);
int loaded_program_fd(const struct loaded *loaded, const struct bpf_program *program);
