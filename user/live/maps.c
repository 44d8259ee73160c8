#include "live/maps.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "base/file.h"
#include "base/text.h"

#define DELETED " (deleted)"
#define ESCAPED_NEWLINE "\\012"
#define KERNEL_MINOR_BITS 20

uint32_t maps_device(dev_t device)
{
	return major(device) << KERNEL_MINOR_BITS | minor(device);
}

char *maps_path(const char *listed, const char *root)
{
	size_t root_length = strlen(root);

	if (text_starts_with(listed, root) && listed[root_length] == '/')
		listed += root_length;

	char *path = xstrdup(listed);
	size_t length = strlen(path);
	if (length > strlen(DELETED) && strcmp(path + length - strlen(DELETED), DELETED) == 0)
		path[length - strlen(DELETED)] = '\0';
	return path;
}

/* A newline is all that the kernel escapes in a path. */
static void unescape(char *text)
{
	while ((text = strstr(text, ESCAPED_NEWLINE))) {
		const char *rest = text + strlen(ESCAPED_NEWLINE);

		*text++ = '\n';
		memmove(text, rest, strlen(rest) + 1);
	}
}

/* Reads a number and the character after it. */
static uint64_t take_number(char **text, int base)
{
	uint64_t number = strtoull(*text, text, base);

	*text += **text != '\0';
	return number;
}

/* By the rules of bpf/mappings.h. */
static bool shared_file_counts(const char *name, bool is_code)
{
	cleanup(freep) char *path = maps_path(name, "");
	size_t length = strlen(path);
	uint32_t suffix = 0;

	if (length >= sizeof(suffix))
		memcpy(&suffix, path + length - sizeof(suffix), sizeof(suffix));
	return is_code ? !text_starts_with(path, "/memfd:") : suffix_is_of_assembly(suffix);
}

/* A line is "START-END rwxp OFFSET MAJOR:MINOR INODE", and perhaps blanks and a name. */
static void maps_add_line(char *line, const struct maps_links *links, struct maps *maps)
{
	const struct area *last =
		maps->areas.count ? &maps->areas.items[maps->areas.count - 1] : NULL;
	struct mapping mapping = { 0 };

	mapping.start = take_number(&line, 16);
	mapping.end = take_number(&line, 16);

	const char *access = strsep(&line, " ");
	if (!line || strlen(access) != 4)
		return;
	/* The list is read in parts, between which the process may change it. */
	if (mapping.start >= mapping.end || (last && mapping.start < last->end))
		return;
	vec_push(&maps->areas, (struct area){ mapping.start, mapping.end });
	mapping.offset = take_number(&line, 16);
	mapping.device = take_number(&line, 16) << KERNEL_MINOR_BITS;
	mapping.device |= take_number(&line, 16);
	mapping.file.inode = take_number(&line, 10);

	char *name = line + strspn(line, " ");
	name[strcspn(name, "\n")] = '\0';

	bool is_code = access[2] == 'x';
	bool is_file =
		mapping.file.inode && (access[3] != 's' || shared_file_counts(name, is_code));
	if ((!is_code && !is_file) || strcmp(name, "[vsyscall]") == 0)
		return;

	unescape(name);
	mapping.flags = is_code ? MAPPING_EXECUTABLE : 0;
	if (is_file) {
		mapping.path = *name == '/' ? maps_path(name, links->root) : NULL;
		mapping.flags |= MAPPING_FILE | (strcmp(name, links->exe) ? 0 : MAPPING_MAIN);
		/* Other mappings may have been written to, even if they are read-only now. */
		if (is_code && access[1] != 'w')
			mapping.flags |= MAPPING_PRISTINE;
	} else if (strcmp(name, "[vdso]") == 0) {
		mapping.flags |= MAPPING_VDSO;
	}
	vec_push(&maps->mappings, mapping);
}

bool maps_read(FILE *file, const struct maps_links *links, struct maps *maps)
{
	cleanup(freep) char *line = NULL;
	size_t capacity = 0;

	maps_deinit(maps);
	while (getline(&line, &capacity, file) > 0)
		maps_add_line(line, links, maps);
	return !ferror(file);
}

/* Returns "" if it cannot be read. */
static char *link_read(int dir_fd, const char *name)
{
	char text[PATH_MAX + 1] = "";

	return xstrdup(readlinkat(dir_fd, name, text, PATH_MAX) > 0 ? text : "");
}

bool maps_load(int thread_fd, struct maps *maps)
{
	cleanup(freep) char *exe = link_read(thread_fd, "exe");
	cleanup(freep) char *root = link_read(thread_fd, "root");
	int fd = openat(thread_fd, "maps", O_RDONLY | O_CLOEXEC);
	cleanup(fclosep) FILE *file = fd < 0 ? NULL : must_alloc(fdopen(fd, "r"));

	return file && maps_read(file, &(struct maps_links){ exe, root }, maps);
}

/* Overlayfs may show stat() another inode than the list of mappings, so the name counts too. */
int maps_open_file(int thread_fd, const struct mapping *mapping)
{
	cleanup(freep) char *name =
		xasprintf("map_files/%" PRIx64 "-%" PRIx64, mapping->start, mapping->end);
	cleanup(closep) int fd = file_open_regular(thread_fd, name);
	struct stat status;

	if (fd < 0)
		return fd;
	if (fstat(fd, &status) == 0 && status.st_ino == mapping->file.inode)
		return take_fd(fd);

	cleanup(freep) char *listed = link_read(thread_fd, name);
	cleanup(freep) char *root = link_read(thread_fd, "root");
	cleanup(freep) char *path = maps_path(listed, root);
	return mapping->path && strcmp(path, mapping->path) == 0 ? take_fd(fd) : -ESTALE;
}

void maps_deinit(struct maps *maps)
{
	vec_deinit(&maps->areas);
	mapping_list_deinit(&maps->mappings);
}

const struct area *maps_find_area(const struct maps *maps, uint64_t address)
{
	const struct area *area = vec_floor(&maps->areas, start, address);

	return area && address < area->end ? area : NULL;
}
