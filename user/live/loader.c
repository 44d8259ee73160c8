#include "live/loader.h"

#include <errno.h> /* for the next, which lacks it */

#include <bpf/skel_internal.h>

#include "base/alloc.h"
#include "kernel/links.h"

/* The loader's context is its head, then the maps, then the programs, in the object's order. */
struct loaded {
	const struct bpf_object *object;
	size_t map_count;
	size_t program_count;
	struct bpf_loader_ctx *context;
	struct bpf_map_desc *maps;
	struct bpf_prog_desc *programs;
};

/* The number of maps before `last`; of all, if it is NULL. */
static size_t count_maps(const struct bpf_object *object, const struct bpf_map *last)
{
	size_t count = 0;

	for (struct bpf_map *map = NULL; (map = bpf_object__next_map(object, map)) != last;)
		count++;
	return count;
}

static size_t count_programs(const struct bpf_object *object, const struct bpf_program *last)
{
	struct bpf_program *program = NULL;
	size_t count = 0;

	while ((program = bpf_object__next_program(object, program)) != last)
		count++;
	return count;
}

static int loaded_run(struct loaded *loaded, const struct gen_loader_opts *loader)
{
	cleanup(freep) char *log = links_log_new();
	struct bpf_load_and_run_opts run = { .ctx = loaded->context,
					     .data = loader->data,
					     .data_sz = loader->data_sz,
					     .insns = loader->insns,
					     .insns_sz = loader->insns_sz };

	loaded->context->log_level = log != NULL;
	loaded->context->log_size = log ? LINKS_LOG_BYTES : 0;
	loaded->context->log_buf = (uintptr_t)log;

	int err = bpf_load_and_run(&run);
	if (err && log)
		fputs(log, stderr);
	return err;
}

void loaded_free(struct loaded *loaded)
{
	if (!loaded)
		return;
	for (size_t i = 0; i < loaded->map_count; i++)
		skel_closenz(loaded->maps[i].map_fd);
	for (size_t i = 0; i < loaded->program_count; i++)
		skel_closenz(loaded->programs[i].prog_fd);
	free(loaded->context);
	free(loaded);
}
DEFINE_CLEANUP(struct loaded *, loaded_free)

int loaded_new(struct bpf_object *object, struct loaded **ret)
{
	cleanup(loaded_freep) struct loaded *loaded = xzalloc(sizeof(*loaded));
	LIBBPF_OPTS(gen_loader_opts, loader);

	loaded->object = object;
	loaded->map_count = count_maps(object, NULL);
	loaded->program_count = count_programs(object, NULL);

	size_t size = sizeof(*loaded->context) + loaded->map_count * sizeof(*loaded->maps) +
		      loaded->program_count * sizeof(*loaded->programs);
	loaded->context = xzalloc(size);
	loaded->context->sz = size;
	loaded->maps = (void *)(loaded->context + 1);
	loaded->programs = (void *)(loaded->maps + loaded->map_count);

	int err = bpf_object__gen_loader(object, &loader) ?: bpf_object__load(object);
	if (!err)
		err = loaded_run(loaded, &loader);
	if (err)
		return err;
	*ret = take_ptr(loaded);
	return 0;
}

int loaded_map_fd(const struct loaded *loaded, const struct bpf_map *map)
{
	return loaded->maps[count_maps(loaded->object, map)].map_fd;
}

int loaded_program_fd(const struct loaded *loaded, const struct bpf_program *program)
{
	return loaded->programs[count_programs(loaded->object, program)].prog_fd;
}
