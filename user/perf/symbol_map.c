#include "perf/symbol_map.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

#include "base/atomic_file.h"
#include "base/bytes.h"
#include "base/text.h"
#include "kernel/proc.h"

struct symbol {
	struct code_range range;
	char line[];
};

void symbol_map_init(struct symbol_map *ret)
{
	*ret = (struct symbol_map){ .code.free_entry = free };
}

void symbol_map_deinit(struct symbol_map *map)
{
	code_map_deinit(&map->code);
}

void symbol_map_add(struct symbol_map *map, const struct code_record *code)
{
	cleanup(freep) char *name = text_for_terminal(code->name);
	cleanup(freep) char *line = xasprintf("%" PRIx64 " %x %s\n", code->start, code->size, name);
	size_t size = strlen(line);
	struct symbol *symbol = xzalloc(sizeof(*symbol) + size);

	symbol->range = (struct code_range){ code->start, code->start + code->size, 0, size };
	memcpy(symbol->line, line, size);
	code_map_add(&map->code, &symbol->range);
	map->has_changed = true;
}

static void symbol_add_line(struct code_range *entry, void *text)
{
	bytes_add(text, ((struct symbol *)entry)->line, entry->bytes);
}

int symbol_map_write(struct symbol_map *map, uint32_t pid, int proc_fd, uid_t owner)
{
	cleanup(closep) int dir_fd = open(SYMBOL_MAP_FOLDER, O_PATH | O_DIRECTORY | O_CLOEXEC);
	cleanup(freep) char *name = xasprintf(SYMBOL_MAP_NAME, pid);
	cleanup(draft_deinit) struct draft draft = { .fd = -1 };
	cleanup(bytes_deinit) struct bytes text = { 0 };
	struct stat status;

	if (dir_fd < 0)
		return -errno;
	if (fstatat(dir_fd, name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
	    status.st_ino != map->inode && proc_has_open(proc_fd, &status))
		return -EBUSY;
	code_map_visit(&map->code, symbol_add_line, &text);

	int err = draft_init(dir_fd, &draft) ?: file_write(draft.fd, text.data, text.size) ?: draft_publish(&draft, name);
	if (err)
		return err;
	/* Only now, since Linux may refuse a link to another user's file. */
	if (fchown(draft.fd, owner, -1) || fstat(draft.fd, &status))
		return -errno;
	map->inode = status.st_ino;
	map->has_changed = false;
	return 0;
}
