#include "native/preload.h"

#include <gnu/lib-names.h>
#include <string.h>

#include "base/own_library.h"
#include "base/thread.h"
#include "native/debug_file.h"
#include "native/inflate.h"

struct preload {
	pthread_t thread;
	bool is_started, is_running;
	char *build_id;
	struct inflated *_Atomic inflated; /* set last */
};

DEFINE_CLEANUP(Elf *, elf_end)

static char *own_libc_build_id(void)
{
	cleanup(closep) int fd = own_library_open(LIBC_SO);
	cleanup(elf_endp) Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);

	return elf ? elf_build_id(elf) : NULL;
}

static void *preload_run(void *context)
{
	struct preload *preload = context;

	preload->build_id = own_libc_build_id();

	cleanup(closep) int fd =
		debug_file_open(&(struct debug_search){ 0 },
				&(struct debug_wanted){ .build_id = preload->build_id });
	cleanup(elf_endp) Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
	struct inflated *inflated = inflated_new(elf);
	Dwarf_Aranges *ranges;
	size_t count;

	/* libdw keeps them sorted for the first address that is looked up. */
	if (inflated)
		dwarf_getaranges(inflated_dwarf(inflated), &ranges, &count);
	preload->inflated = inflated;
	return NULL;
}

struct preload *preload_new(void)
{
	return xzalloc(sizeof(struct preload));
}

void preload_start(struct preload *preload)
{
	if (!preload->is_started)
		preload->is_running =
			thread_start_aside(preload_run, preload, &preload->thread) == 0;
	preload->is_started = true;
}

void preload_free(struct preload *preload)
{
	if (!preload)
		return;
	preload_wait(preload);
	inflated_free(preload->inflated);
	free(preload->build_id);
	free(preload);
}

void preload_wait(struct preload *preload)
{
	if (!preload || !preload->is_running)
		return;
	pthread_join(preload->thread, NULL);
	preload->is_running = false;
}

Dwarf *preload_find(const struct preload *preload, const char *build_id)
{
	if (!preload || !preload->inflated || !build_id || strcmp(build_id, preload->build_id) != 0)
		return NULL;
	return inflated_dwarf(preload->inflated);
}
