/*
 * A compressed core is unpacked into a file with no name, on disk since it may be larger than RAM.
 * Most of a runtime's core is untouched memory, so pages of zeros become holes.
 */
#include "core/unpack.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <zstd.h>

#include "base/alloc.h"
#include "base/cursor.h"
#include "base/log.h"

#define HOLE_BYTES 4096
#define CHUNK_BYTES ((size_t)ZSTD_BLOCKSIZE_MAX)
#define UNPACKED_BYTES_MAX (1ULL << 42)
#define WINDOW_LOG_MAX 31 /* as `zstd --long=31` writes */

DEFINE_CLEANUP(ZSTD_DCtx *, ZSTD_freeDCtx)

struct spool {
	const char *path; /* of the core */
	int fd;
	uint64_t size;
	uint64_t room; /* how much more of the disk it may take */
};

static const struct {
	const char *magic;
	const char *tool;
} other_formats[] = {
	{ "\x1f\x8b", "gzip" },
	{ "\x04\x22\x4d\x18", "lz4" },
	{ "\xfd\x37\x7a\x58\x5a", "xz" },
};

static bool view_starts_with(const struct file_view *view, const char *magic)
{
	return view->size >= strlen(magic) && memcmp(view->data, magic, strlen(magic)) == 0;
}

/* pzstd starts with a skippable frame. */
static bool view_is_zstd(const struct file_view *view)
{
	struct cursor bytes = cursor_make(view->data, view->size);
	uint32_t magic = cursor_u32(&bytes);

	return magic == ZSTD_MAGICNUMBER ||
	       (magic & ZSTD_MAGIC_SKIPPABLE_MASK) == ZSTD_MAGIC_SKIPPABLE_START;
}

static int spool_open(struct spool *spool)
{
	struct statvfs disk;

	spool->fd = file_open_scratch();
	if (spool->fd < 0 || fstatvfs(spool->fd, &disk))
		return spool->fd < 0 ? spool->fd : -errno;
	spool->room = disk.f_bavail * disk.f_frsize / 10 * 9;
	return 0;
}

static void spool_deinit(struct spool *spool)
{
	closep(&spool->fd);
}

static int spool_fail(const struct spool *spool, int err)
{
	return log_errno(err, "cannot unpack %s into %s (TMPDIR names another folder)", spool->path,
			 file_scratch_folder());
}

/* The length of the run of pages at `data` that are all holes, or all not. */
static size_t run_length(const uint8_t *data, size_t size, bool holes)
{
	static const uint8_t zeros[HOLE_BYTES];
	size_t at = 0;

	while (at < size) {
		size_t page = size - at < HOLE_BYTES ? size - at : HOLE_BYTES;

		if ((memcmp(data + at, zeros, page) == 0) != holes)
			break;
		at += page;
	}
	return at;
}

static int spool_append(struct spool *spool, const uint8_t *data, size_t size)
{
	if (spool->size + size > UNPACKED_BYTES_MAX)
		return -EFBIG;
	for (size_t at = 0; (at += run_length(data + at, size - at, true)) < size;) {
		size_t length = run_length(data + at, size - at, false);

		if (length > spool->room)
			return -ENOSPC;

		ssize_t written = pwrite(spool->fd, data + at, length, spool->size + at);
		if (written <= 0)
			return written ? -errno : -EIO;
		spool->room -= written;
		at += written;
	}
	spool->size += size;
	return 0;
}

static int spool_fill(struct spool *spool, const struct file_view *packed)
{
	cleanup(ZSTD_freeDCtxp) ZSTD_DCtx *context = must_alloc(ZSTD_createDCtx());
	cleanup(freep) uint8_t *chunk = xzalloc(CHUNK_BYTES);
	ZSTD_inBuffer in = { packed->data, packed->size, 0 };
	ZSTD_outBuffer out = { chunk, CHUNK_BYTES, 0 };

	ZSTD_DCtx_setParameter(context, ZSTD_d_windowLogMax, WINDOW_LOG_MAX);
	do {
		out.pos = 0;

		size_t result = ZSTD_decompressStream(context, &out, &in);
		if (ZSTD_isError(result))
			return log_fail(-EBADMSG, "%s is damaged: zstd says \"%s\"", spool->path,
					ZSTD_getErrorName(result));
		if (!spool->size && out.pos >= SELFMAG && memcmp(chunk, ELFMAG, SELFMAG) != 0)
			return log_fail(-ENOEXEC,
					"%s is not a core file: what it unpacks to is not ELF",
					spool->path);

		int err = spool_append(spool, chunk, out.pos);
		if (err)
			return spool_fail(spool, err);
	} while (in.pos < in.size || out.pos == out.size);
	return 0;
}

static int unpack(const char *path, const struct file_view *packed, struct file_view *ret)
{
	cleanup(spool_deinit) struct spool spool = { .path = path };
	int err = spool_open(&spool);

	if (err)
		return spool_fail(&spool, err);
	err = spool_fill(&spool, packed);
	if (err)
		return err;
	if (!spool.size)
		return log_fail(-ENODATA, "%s is truncated or empty: it unpacks to nothing", path);
	err = ftruncate(spool.fd, spool.size) ? -errno : file_view_init(spool.fd, ret);
	return err ? spool_fail(&spool, err) : 0;
}

int core_file_map(const char *path, struct file_view *ret)
{
	cleanup(file_view_deinit) struct file_view view = { 0 };
	cleanup(closep) int fd = file_open_regular(AT_FDCWD, path);
	struct stat status;

	if (fd == -EINVAL)
		return log_fail(fd, "%s is not a core file: it is %s", path,
				!stat(path, &status) && S_ISDIR(status.st_mode)
					? "a directory"
					: "a pipe or a device, and not a regular file");
	if (fd >= 0 && !fstat(fd, &status) && !status.st_size)
		return log_fail(-ENODATA, "%s is not a core file: it is empty", path);

	int err = fd < 0 ? fd : file_view_init(fd, &view);
	if (err)
		return log_errno(err, "cannot read %s", path);
	if (view_is_zstd(&view))
		return unpack(path, &view, ret);
	for (size_t i = 0; i < ARRAY_SIZE(other_formats); i++)
		if (view_starts_with(&view, other_formats[i].magic))
			return log_fail(
				-ENOEXEC,
				"%s is compressed with %s; unpack it first, as only zstd is read",
				path, other_formats[i].tool);
	*ret = view;
	view = (struct file_view){ 0 };
	return 0;
}
