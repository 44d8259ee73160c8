/*
 * A report is written with what a listing needs first and its id last. A file that still ends in
 * its id is neither cut short nor rearranged, so its first kilobytes can stand for it in a
 * listing. Any other file is parsed whole.
 */
#include "report/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <string.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/log.h"
#include "report/culprit.h"
#include "report/query.h"
#include "report/shared_frames.h"

#define BOM "\xef\xbb\xbf"
#define ID_MEMBER ",\"id\":\""

enum {
	CAUSE_BYTES_MIN = 2 << 10,
	HEAD_BYTES_MIN = 8 << 10,
	HEAD_BYTES_MAX = 512 << 10,
	HEAD_FRAMES = 16,
	HEAD_DEPTH_MAX = 16,
	TAIL_BYTES = 96,
};

static const char *const leading_keys[] = {
	"format",  "id",   "time",    "host",  "fingerprint", "complete",
	"private", "tool", "process", "cause", "locks",
};

/* A shallow copy with the members in the order in which people and listings want them. */
static json_t *report_ordered(const json_t *report)
{
	json_t *ordered = must_alloc(json_object());

	for (size_t i = 0; i < ARRAY_SIZE(leading_keys); i++)
		member_copy(ordered, report, leading_keys[i]);
	member_copy(ordered, report, "threads");
	json_object_update_missing(ordered, (json_t *)report);
	return ordered;
}

char *report_encode(const json_t *report)
{
	cleanup(json_decrefp) json_t *ordered = report_ordered(report);

	json_object_del(ordered, "id");
	member_copy(ordered, report, "id");
	return report_dump_shared(ordered);
}

__attribute__((format(printf, 3, 4))) static int problem_set(struct report_problem *problem,
							     int err, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vsnprintf(problem->text, sizeof(problem->text), format, args);
	va_end(args);
	return err;
}

static int problem_from_errno(struct report_problem *problem, int err)
{
	const char *mend = "check the path";

	if (err == -EACCES)
		mend = "no privilege is needed but read access, so use sudo or the owner's account";
	else if (err == -ENOENT)
		mend = "'jitscope crashes list' shows the reports";
	else if (err == -ELOOP)
		return problem_set(problem, err, "it is a symbolic link; name the file itself");
	return problem_set(problem, err, "%s; %s", strerror(-err), mend);
}

/* Returns the number of bytes read, which is short only at the end of the file, or -errno. */
static ssize_t read_at(int fd, char *buffer, size_t size, size_t offset)
{
	size_t done = 0;

	while (done < size) {
		ssize_t got = pread(fd, buffer + done, size - done, offset + done);

		if (got == 0)
			break;
		if (got > 0)
			done += got;
		else if (errno != EINTR)
			return -errno;
	}
	return done;
}

/* The id with which report_encode() ended the file, or NULL. */
static json_t *read_closing_id(int fd, size_t size)
{
	char tail[TAIL_BYTES + 1] = "";

	if (read_at(fd, tail, TAIL_BYTES, size - TAIL_BYTES) != TAIL_BYTES)
		return NULL;

	const char *id = strstr(tail, ID_MEMBER);
	if (!id)
		return NULL;
	id += strlen(ID_MEMBER);

	size_t length = strcspn(id, "\"\\");
	return strcmp(id + length, "\"}\n") == 0 ? json_stringn(id, length) : NULL;
}

/*
 * Cuts a prefix of JSON after its last closing bracket and closes those still open, for which
 * `text` has HEAD_DEPTH_MAX spare bytes. Returns the new length, or 0.
 */
static size_t prefix_close(char *text, size_t size)
{
	char closers[HEAD_DEPTH_MAX], pending[HEAD_DEPTH_MAX];
	size_t depth = 0, pending_count = 0, end = 0;
	bool quoted = false;

	for (size_t at = 0; at < size; at++) {
		if (text[at] == '"') {
			quoted = !quoted;
		} else if (quoted) {
			at += text[at] == '\\';
		} else if (text[at] == '{' || text[at] == '[') {
			if (depth == HEAD_DEPTH_MAX)
				return 0;
			closers[depth++] = text[at] == '{' ? '}' : ']';
		} else if ((text[at] == '}' || text[at] == ']') && depth > 0) {
			pending_count = --depth;
			memcpy(pending, closers, depth);
			end = at + 1;
		}
	}
	while (pending_count > 0)
		text[end++] = pending[--pending_count];
	return end;
}

static bool head_suffices(const json_t *head, enum report_extent extent)
{
	const json_t *threads = json_object_get(head, "threads");
	const json_t *frames = json_object_get(json_array_get(threads, 0), "frames");

	return json_object_get(head, "time") && json_object_get(head, "process") &&
	       json_object_get(head, "cause") && threads &&
	       (extent == REPORT_CAUSE || json_array_size(threads) > 1 ||
		(json_array_size(frames) >= HEAD_FRAMES &&
		 frame_role(json_array_get(frames, frames_find_culprit(frames))) == ROLE_PROGRAM));
}

/* NULL if the file has to be parsed whole. */
static json_t *load_head(int fd, size_t size, enum report_extent extent)
{
	cleanup(json_decrefp) json_t *id = size > HEAD_BYTES_MIN ? read_closing_id(fd, size) : NULL;
	size_t want = extent == REPORT_CAUSE ? CAUSE_BYTES_MIN : HEAD_BYTES_MIN;

	for (; id && want < size && want <= HEAD_BYTES_MAX; want *= 4) {
		cleanup(freep) char *text = xzalloc(want + HEAD_DEPTH_MAX);

		if (read_at(fd, text, want, 0) != (ssize_t)want)
			break;

		cleanup(json_decrefp) json_t *head =
			json_loadb(text, prefix_close(text, want), 0, NULL);
		if (head_suffices(head, extent)) {
			json_object_set(head, "id", id);
			return take_ptr(head);
		}
	}
	return NULL;
}

static int load_whole(int fd, size_t size, json_t **ret, struct report_problem *problem)
{
	cleanup(freep) char *text = xzalloc(size + 1);
	ssize_t got = read_at(fd, text, size, 0);
	json_error_t error;

	if (got < 0)
		return problem_from_errno(problem, got);

	size_t skip = strncmp(text, BOM, strlen(BOM)) == 0 ? strlen(BOM) : 0;
	json_t *report = json_loadb(text + skip, got - skip, 0, &error);
	if (!report)
		return problem_set(problem, -EBADMSG,
				   "it is damaged or not JSON (byte %d: %s); restore or delete it",
				   error.position, error.text);
	*ret = report;
	return 0;
}

static int report_check(const json_t *report, struct report_problem *problem)
{
	const json_t *threads = json_object_get(report, "threads");
	const json_t *process = json_object_get(report, "process");
	uint64_t format;

	if (!member_count(report, "format", &format) || format == 0)
		return problem_set(problem, -EBADMSG,
				   "it has no report format number; name a file that jitscope "
				   "stored, or printed with --format json");
	if (format > REPORT_FORMAT)
		return problem_set(problem, -EPROTONOSUPPORT,
				   "it is in format %ju and this jitscope reads format %d; upgrade "
				   "jitscope",
				   (uintmax_t)format, REPORT_FORMAT);
	if (!json_is_object(process) || (threads && !json_is_array(threads)) ||
	    !member_text(json_object_get(report, "cause"), "kind", NULL))
		return problem_set(problem, -EBADMSG,
				   "it is damaged (no valid process, cause or threads); restore or "
				   "delete it");
	return 0;
}

int report_load_at(int dir_fd, const char *name, int open_flags, enum report_extent extent,
		   json_t **ret, struct report_problem *problem)
{
	/* Without O_NONBLOCK, opening a FIFO waits for a writer. */
	cleanup(closep) int fd =
		openat(dir_fd, name, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY | open_flags);
	struct stat status;

	if (fd < 0 || fstat(fd, &status) < 0)
		return problem_from_errno(problem, -errno);
	if (!S_ISREG(status.st_mode))
		return problem_set(problem, -EINVAL,
				   "it is not a regular file; name a report's .json file");
	if (status.st_size > REPORT_BYTES_MAX)
		return problem_set(problem, -EFBIG,
				   "it is larger than the %d MiB that a report may be; name a "
				   "report's .json file",
				   REPORT_BYTES_MAX >> 20);

	cleanup(json_decrefp) json_t *report =
		extent == REPORT_WHOLE ? NULL : load_head(fd, status.st_size, extent);
	int err = report ? 0 : load_whole(fd, status.st_size, &report, problem);
	if (!err)
		err = report_check(report, problem);
	if (!err)
		*ret = report_ordered(report);
	return err;
}

int report_load(const char *path, json_t **ret)
{
	struct report_problem problem;
	int err = report_load_at(AT_FDCWD, path, 0, REPORT_WHOLE, ret, &problem);

	return err ? log_fail(err, "cannot read %s: %s", path, problem.text) : 0;
}
