#include "native/debug_file.h"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <elfutils/libdwelf.h>
#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <gelf.h>
#include <string.h>
#include <zlib.h>

#include "base/alloc.h"
#include "base/broker.h"
#include "base/file.h"
#include "base/log.h"
#include "base/text.h"

#define SYSTEM_DEBUG_DIR "/usr/lib/debug"
#define SHARED_DIR "/.dwz/"
#define ASK_SYSTEM "system:"
#define ASK_USERS "users:"
#define ASK_SERVER "server:"
#define BUILD_ID_MAX 64
#define SEARCHED_FILES_MAX 20000

char *build_id_text(const void *id, ssize_t size)
{
	if (size <= 1 || size > BUILD_ID_MAX)
		return NULL;

	char *hex = xzalloc(2 * size + 1);
	for (ssize_t i = 0; i < size; i++)
		sprintf(hex + 2 * i, "%02x", ((const uint8_t *)id)[i]);
	return hex;
}

char *elf_build_id(Elf *elf)
{
	const void *id = NULL;
	ssize_t size = dwelf_elf_gnu_build_id(elf, &id);

	return build_id_text(id, size);
}

static bool file_matches(int fd, const struct debug_wanted *wanted)
{
	if (!wanted->build_id) {
		cleanup(file_view_deinit) struct file_view view = {};

		return file_view_init(fd, &view) == 0 &&
		       crc32_z(0, view.data, view.size) == wanted->link_crc;
	}

	Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
	cleanup(freep) char *id = elf ? elf_build_id(elf) : NULL;
	elf_end(elf);
	return id && strcmp(id, wanted->build_id) == 0;
}

static int keep_if_matching(int opened, const struct debug_wanted *wanted)
{
	cleanup(closep) int fd = opened;

	return fd >= 0 && file_matches(fd, wanted) ? take_fd(fd) : -ENOENT;
}

/* `root_fd` is the target's root, or AT_FDCWD for a path of the host. Frees `path`. */
static int try_path(int root_fd, char *path, const struct debug_wanted *wanted)
{
	int fd = root_fd == AT_FDCWD ? file_open_regular(AT_FDCWD, path)
				     : file_open_in_root(root_fd, path);

	free(path);
	return keep_if_matching(fd, wanted);
}

static int try_build_id(int root_fd, const char *dir, const struct debug_wanted *wanted)
{
	const char *id = wanted->build_id;

	if (!id || strlen(id) < 3)
		return -ENOENT;
	return try_path(root_fd, xasprintf("%s/.build-id/%.2s/%s.debug", dir, id, id + 2), wanted);
}

/* The places where gdb looks. */
static int try_link(const struct debug_wanted *wanted)
{
	static const struct {
		const char *before, *after;
	} places[] = { { "", "" }, { "", ".debug/" }, { SYSTEM_DEBUG_DIR, "" } };
	const char *path = wanted->module_path;
	int fd = -ENOENT;
	/* The link's checksum also tells a damaged file, which a build id does not. */
	const struct debug_wanted by_checksum = { .link_crc = wanted->link_crc };

	if (!wanted->link || !path || strchr(wanted->link, '/'))
		return -ENOENT;

	int dir_length = text_basename(path) - path;
	for (size_t i = 0; i < ARRAY_SIZE(places) && fd < 0; i++) {
		fd = try_path(wanted->root_fd,
			      xasprintf("%s%.*s%s%s", places[i].before, dir_length, path,
					places[i].after, wanted->link),
			      &by_checksum);
	}
	return fd;
}

/* 2 for DWARF, 1 for a symbol table, else 0. */
static int debug_file_rank(int fd)
{
	Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
	Dwarf *dwarf = dwarf_begin_elf(elf, DWARF_C_READ, NULL);
	int rank = dwarf ? 2 : 0;
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; !rank && (section = elf_nextscn(elf, section));)
		rank = gelf_getshdr(section, &header) && header.sh_type == SHT_SYMTAB;
	dwarf_end(dwarf);
	elf_end(elf);
	return rank;
}

/* Users keep debug files under any name. Of a library and its debug file, the one with DWARF wins.
 */
static int try_every_file(const char *dir, const struct debug_wanted *wanted)
{
	char *roots[] = { (char *)dir, NULL };
	FTS *tree = fts_open(roots, FTS_LOGICAL | FTS_NOCHDIR, NULL);
	int best = -ENOENT, best_rank = -1;
	FTSENT *entry;

	for (int count = 0; tree && count < SEARCHED_FILES_MAX && (entry = fts_read(tree));
	     count++) {
		if (entry->fts_info != FTS_F)
			continue;

		int fd = try_path(AT_FDCWD, xstrdup(entry->fts_path), wanted);
		if (fd < 0)
			continue;

		int rank = debug_file_rank(fd);
		closep(rank > best_rank ? &best : &fd);
		if (rank > best_rank) {
			best = fd;
			best_rank = rank;
		}
	}
	if (tree)
		fts_close(tree);
	return best;
}

static bool text_is_build_id(const char *text)
{
	return !text[strspn(text, "0123456789abcdef")];
}

/* The client is loaded on request: it brings libcurl, which would slow every start. */
static int debug_file_fetch(const char *build_id)
{
	void *library = text_is_build_id(build_id) ? dlopen(DEBUGINFOD_SONAME, RTLD_NOW) : NULL;

	if (!library)
		return -ENOENT;

	__typeof__(debuginfod_begin) *begin = dlsym(library, "debuginfod_begin");
	__typeof__(debuginfod_find_debuginfo) *find = dlsym(library, "debuginfod_find_debuginfo");
	__typeof__(debuginfod_end) *end = dlsym(library, "debuginfod_end");
	debuginfod_client *client = begin();
	if (!client)
		return -ENOENT;

	int fd = find(client, (const unsigned char *)build_id, 0, NULL);
	end(client);
	return fd;
}

static int debug_file_search_dirs(const struct debug_search *search, const char *build_id)
{
	const struct debug_wanted wanted = { .build_id = build_id };
	int fd = -ENOENT;

	for (size_t i = 0; i < search->dir_count && fd < 0 && text_is_build_id(build_id); i++) {
		fd = try_build_id(AT_FDCWD, search->dirs[i], &wanted);
		if (fd < 0)
			fd = try_every_file(search->dirs[i], &wanted);
	}
	return fd;
}

int debug_file_serve(const char *request, const struct debug_search *search)
{
	if (text_starts_with(request, ASK_USERS))
		return debug_file_search_dirs(search, request + strlen(ASK_USERS));
	if (text_starts_with(request, ASK_SERVER))
		return search->debuginfod ? debug_file_fetch(request + strlen(ASK_SERVER)) : -EPERM;
	if (!text_starts_with(request, ASK_SYSTEM) || strstr(request, ".."))
		return -EPERM;

	cleanup(freep) char *path = xasprintf(SYSTEM_DEBUG_DIR "/%s", request + strlen(ASK_SYSTEM));
	return file_open_regular(AT_FDCWD, path);
}

/* Frees `request`. */
static int try_request(const struct debug_search *search, char *request,
		       const struct debug_wanted *wanted)
{
	int fd = fd_is_broker(wanted->root_fd) ? broker_open(wanted->root_fd, request)
					       : debug_file_serve(request, search);

	free(request);
	return keep_if_matching(fd, wanted);
}

int debug_file_open_shared(const struct debug_search *search, const struct debug_wanted *wanted,
			   const char *path)
{
	const char *shared = strstr(path, SHARED_DIR);
	int fd = shared ? try_request(search, xasprintf(ASK_SYSTEM "%s", shared), wanted) : -ENOENT;

	if (fd < 0 && *path == '/')
		fd = try_path(wanted->root_fd, xstrdup(path), wanted);
	return fd < 0 ? debug_file_open(search, wanted) : fd;
}

int debug_search_check(const struct debug_search *search)
{
	const char *urls = getenv(DEBUGINFOD_URLS_ENV_VAR);

	for (size_t i = 0; i < search->dir_count; i++)
		if (access(search->dirs[i], R_OK))
			return log_errno(-errno, "cannot read --debug-dir %s", search->dirs[i]);
	if (search->debuginfod && (!urls || !*urls))
		return log_fail(-EINVAL, "--debuginfod needs the servers' addresses in %s",
				DEBUGINFOD_URLS_ENV_VAR);
	if (search->debuginfod && !dlopen(DEBUGINFOD_SONAME, RTLD_NOW))
		return log_fail(-ENOENT, "--debuginfod needs %s; install libdebuginfod1",
				DEBUGINFOD_SONAME);
	return 0;
}

int debug_file_open(const struct debug_search *search, const struct debug_wanted *wanted)
{
	const char *id = wanted->build_id;
	int fd = -ENOENT;

	if (id && search->dir_count)
		fd = try_request(search, xasprintf(ASK_USERS "%s", id), wanted);
	if (fd < 0 && id && strlen(id) > 2)
		fd = try_request(search,
				 xasprintf(ASK_SYSTEM ".build-id/%.2s/%s.debug", id, id + 2),
				 wanted);
	if (fd < 0 && wanted->module_path)
		fd = try_build_id(wanted->root_fd, SYSTEM_DEBUG_DIR, wanted);
	if (fd < 0)
		fd = try_link(wanted);
	if (fd < 0 && id && search->debuginfod)
		fd = try_request(search, xasprintf(ASK_SERVER "%s", id), wanted);
	return fd;
}
