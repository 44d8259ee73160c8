#include "watch/foresight.h"

#include <fcntl.h>
#include <gnu/lib-names.h>
#include <link.h>
#include <string.h>

#include "base/descriptors.h"
#include "base/text.h"

const struct mapped_file *files_foresee_program(struct files *files, const char *program)
{
	cleanup(freep) char *path = file_find_program(program);
	cleanup(freep) char *library = path ? runtime_find_library(path) : NULL;
	int fd = path ? file_open_regular(AT_FDCWD, library ?: path) : -1;
	const struct mapped_file *file = fd < 0 ? NULL : files_adopt(files, fd, NULL);

	if (file && file->id.size >= RUNTIME_BYTES_MIN)
		files_examine(files, file, program);
	return file;
}

static int library_open(struct dl_phdr_info *library, size_t size __attribute__((unused)),
			void *fds)
{
	const char *name = text_basename(library->dlpi_name);
	int fd = strcmp(name, LIBC_SO) != 0 && strcmp(name, LD_SO) != 0
			 ? -1
			 : file_open_regular(AT_FDCWD, library->dlpi_name);

	if (fd >= 0)
		vec_push((fd_list *)fds, fd);
	return 0;
}

void files_foresee_system(struct files *files)
{
	fd_list fds = { 0 };

	dl_iterate_phdr(library_open, &fds);
	vec_foreach(fd, &fds) {
		const struct mapped_file *file = files_adopt(files, *fd, NULL);

		if (file)
			files_examine(files, file, NULL);
		files_release(files, file);
	}
	vec_deinit(&fds);
}
