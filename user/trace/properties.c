#include "trace/properties.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"

static char *text_decode(char *bytes, size_t size)
{
	if (text_starts_with(bytes, "\xfe\xff")) {
		cleanup(freep) char *copy = xmemdup(bytes, size);

		swab(copy, bytes, (ssize_t)size);
	}
	if (text_starts_with(bytes, "\xff\xfe"))
		return text_from_utf16((const uint16_t *)bytes + 1, size / 2 - 1);
	if (strlen(bytes) < size)
		return NULL;
	return xstrdup(bytes + (text_starts_with(bytes, "\xef\xbb\xbf") ? 3 : 0));
}

/* A pipe will do, as from a shell's <(...). One with no writer is empty. */
int properties_read(int dir_fd, const char *path, char **ret)
{
	int fd = openat(dir_fd, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);

	if (fd < 0)
		return -errno;
	fcntl(fd, F_SETFL, 0);

	cleanup(fclosep) FILE *file = must_alloc(fdopen(fd, "r"));
	cleanup(freep) char *bytes = xzalloc(PROPERTIES_BYTES_MAX + 2);
	size_t size = fread(bytes, 1, PROPERTIES_BYTES_MAX + 1, file);

	if (ferror(file))
		return -errno;
	if (size > PROPERTIES_BYTES_MAX)
		return -EFBIG;
	*ret = text_decode(bytes, size);
	return *ret ? 0 : -EILSEQ;
}

/* A comment starts a line or follows a blank, since a file's name may hold both of its marks. */
char *properties_next_line(char **text)
{
	char *line = *text;

	if (!line)
		return NULL;

	char *end = line + strcspn(line, "\r\n");
	*text = *end ? end + 1 + text_starts_with(end, "\r\n") : NULL;
	*end = '\0';
	for (char *at = line; *at; at++) {
		if ((*at == '#' || text_starts_with(at, "//")) &&
		    (at == line || isspace((unsigned char)at[-1]))) {
			*at = '\0';
			break;
		}
	}
	return line;
}
