#include "watch/foresight.h"

#include <fcntl.h>
#include <gnu/lib-names.h>

#include "base/own_library.h"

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

void files_foresee_system(struct files *files)
{
	static const char *const libraries[] = { LIBC_SO, LD_SO };

	for (size_t i = 0; i < ARRAY_SIZE(libraries); i++) {
		int fd = own_library_open(libraries[i]);
		const struct mapped_file *file = fd < 0 ? NULL : files_adopt(files, fd, NULL);

		if (file)
			files_examine(files, file, NULL);
		files_release(files, file);
	}
}
