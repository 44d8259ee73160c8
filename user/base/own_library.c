#include "base/own_library.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>

#include "base/alloc.h"
#include "base/file.h"

DEFINE_CLEANUP(void *, dlclose)

int own_library_open(const char *soname)
{
	cleanup(dlclosep) void *library = dlopen(soname, RTLD_LAZY | RTLD_NOLOAD);
	struct link_map *map;

	if (!library || dlinfo(library, RTLD_DI_LINKMAP, &map))
		return -ENOENT;
	return file_open_regular(AT_FDCWD, map->l_name);
}
