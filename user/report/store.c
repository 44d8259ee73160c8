#include "report/store.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/atomic_file.h"
#include "base/file.h"
#include "base/log.h"
#include "base/vec.h"
#include "report/file.h"
#include "report/query.h"
#include "report/summary.h"

#define SUFFIX ".json"
#define NAME_THE_DIR "name the directory that the watcher used with --dir"
#define NEEDS_READ_ACCESS \
	"no privilege is needed but read access, so use sudo, or join the watcher's --read-group"

enum {
	ID_LENGTH_MAX = 64
};

struct store {
	char *path; /* DIR/crashes */
	int fd;	    /* -1 if it does not exist */
	gid_t readers;
	bool is_silent;
};

typedef VEC(char *) name_vec;

static void names_deinit(name_vec *names)
{
	vec_foreach(name, names)
		free(*name);
	vec_deinit(names);
}

static int store_names(const struct store *store, name_vec *names)
{
	if (store->fd < 0)
		return 0;

	/* Not dup(): that would share its position with forked children. */
	cleanup(closep) int fd = openat(store->fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	cleanup(closedirp) DIR *dir = fd < 0 ? NULL : fdopendir(fd);
	if (!dir)
		return -errno;
	take_fd(fd);

	for (;;) {
		errno = 0;

		const struct dirent *entry = readdir(dir);
		if (!entry)
			return -errno;
		vec_push(names, xstrdup(entry->d_name));
	}
}

static int store_ids(const struct store *store, name_vec *ids)
{
	cleanup(names_deinit) name_vec names = { 0 };
	int err = store_names(store, &names);

	vec_foreach(name, &names) {
		char *dot = strrchr(*name, '.');

		if (**name != '.' && dot && strcmp(dot, SUFFIX) == 0) {
			*dot = '\0';
			vec_push(ids, take_ptr(*name));
		}
	}
	return err;
}

static int store_attach(struct store *store, const char *dir, bool create)
{
	cleanup(closep) int dir_fd = open(dir, O_PATH | O_DIRECTORY | O_CLOEXEC);
	struct stat status;

	if (dir_fd < 0 || (create && mkdirat(dir_fd, "crashes", 0700) < 0 && errno != EEXIST))
		return -errno;
	if (fstatat(dir_fd, "crashes", &status, AT_SYMLINK_NOFOLLOW) < 0)
		return errno == ENOENT && !create ? 0 : -errno;
	if (S_ISLNK(status.st_mode))
		return -ELOOP;
	store->fd = openat(dir_fd, "crashes", O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	return store->fd < 0 ? -errno : 0;
}

/* A full disk must not keep a service from starting, and may have room again by its crash. */
static int store_probe(const struct store *store)
{
	int err = atomic_file_probe(store->fd);

	if (err != -ENOSPC && err != -EDQUOT)
		return err;
	log_line("%s is full, so reports will only be printed; free some space", store->path);
	return 0;
}

static int store_create(struct store *store, const char *dir)
{
	cleanup(names_deinit) name_vec names = { 0 };
	cleanup(closep) int dir_fd = folder_make(dir, 0755);
	int err = dir_fd < 0 ? dir_fd : store_attach(store, dir, true) ?:
			  store_probe(store) ?: store_names(store, &names);

	vec_foreach(name, &names)
		atomic_file_sweep(store->fd, *name);
	return err;
}

static int log_open_failure(const struct store *store, bool create, int err)
{
	const char *verb = create ? "write" : "read";
	const char *mend = NAME_THE_DIR;

	if (store->is_silent)
		return err;
	if (err == -ELOOP)
		return log_fail(err,
				"cannot %s reports in %s: it is a symbolic link; remove it or name "
				"another directory with --dir",
				verb, store->path);
	if (create)
		mend = "name a writable directory with --dir";
	else if (err == -EACCES)
		mend = NEEDS_READ_ACCESS;
	return log_fail(err, "cannot %s reports in %s: %s; %s", verb, store->path, strerror(-err),
			mend);
}

int store_open(const char *dir, bool create, struct store **ret)
{
	cleanup(store_freep) struct store *store = xzalloc(sizeof(*store));
	size_t length = strlen(dir);

	while (length > 0 && dir[length - 1] == '/')
		length--;
	store->path = xasprintf("%.*s/crashes", (int)length, dir);
	store->fd = -1;
	store->readers = NO_GROUP;
	if (!*dir)
		return log_fail(-ENOENT,
				"the directory for reports has an empty name; check --dir");

	int err = create ? store_create(store, dir) : store_attach(store, dir, false);
	if (err)
		return log_open_failure(store, create, err);
	*ret = take_ptr(store);
	return 0;
}

void store_free(struct store *store)
{
	if (!store)
		return;
	closep(&store->fd);
	free(store->path);
	free(store);
}

void store_silence(struct store *store)
{
	store->is_silent = true;
}

int store_fd(const struct store *store)
{
	return store->fd;
}

char *store_path(const struct store *store, const char *id)
{
	return xasprintf("%s/%s" SUFFIX, store->path, id);
}

static void store_share_file(const struct store *store, const char *name)
{
	cleanup(closep) int fd =
		openat(store->fd, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	struct stat status;

	/* One with another name too may be any file of the host's. */
	if (fd >= 0 && fstat(fd, &status) == 0 && S_ISREG(status.st_mode) && status.st_nlink == 1)
		file_share(fd, store->readers);
}

int store_share(struct store *store, gid_t readers)
{
	cleanup(names_deinit) name_vec ids = { 0 };
	int err = file_share(store->fd, readers) ?: store_ids(store, &ids);

	if (err)
		return log_errno(err, "cannot let group %u read %s", readers, store->path);
	store->readers = readers;
	vec_foreach(id, &ids) {
		cleanup(freep) char *name = xasprintf("%s" SUFFIX, *id);

		store_share_file(store, name);
	}
	return 0;
}

int store_write_file(struct store *store, const char *name, const char *line)
{
	return atomic_file_write(store->fd, name, line, store->readers);
}

int store_write(struct store *store, const json_t *report)
{
	const char *id = member_text(report, "id", NULL);

	if (!id || strlen(id) > ID_LENGTH_MAX || id[strspn(id, "0123456789abcdef")])
		return -EINVAL;

	cleanup(freep) char *name = xasprintf("%s" SUFFIX, id);
	cleanup(freep) char *text = report_encode(report);
	if (!text)
		return -EINVAL;
	if (strlen(text) >= REPORT_BYTES_MAX)
		return -EFBIG;
	return store_write_file(store, name, text);
}

void store_remove(struct store *store, const char *id)
{
	cleanup(freep) char *name = xasprintf("%s" SUFFIX, id);

	unlinkat(store->fd, name, 0);
}

static int store_load(const struct store *store, const char *id, enum report_extent extent,
		      json_t **ret, struct report_problem *problem)
{
	cleanup(freep) char *name = xasprintf("%s" SUFFIX, id);

	return report_load_at(store->fd, name, O_NOFOLLOW, extent, ret, problem);
}

void store_visit(struct store *store, void (*visit)(void *context, const char *id, uint64_t bytes),
		 void *context)
{
	cleanup(names_deinit) name_vec ids = { 0 };
	struct stat status;

	store_ids(store, &ids);
	vec_foreach(id, &ids) {
		cleanup(freep) char *name = xasprintf("%s" SUFFIX, *id);

		if (fstatat(store->fd, name, &status, AT_SYMLINK_NOFOLLOW) == 0)
			visit(context, *id, status.st_size);
	}
}

int store_peek(struct store *store, const char *id, json_t **ret)
{
	return store_load(store, id, REPORT_CAUSE, ret, &(struct report_problem){ 0 });
}

/* Only root can open the folder, so nobody else can keep a watcher out. */
int store_claim(struct store *store)
{
	if (flock(store->fd, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK)
		return 0;
	return log_fail(-EBUSY,
			"another 'watch --all' stores its reports in %s; stop it, or name another "
			"directory with --dir",
			store->path);
}

static void log_problem(const struct store *store, const char *id,
			const struct report_problem *problem)
{
	if (!store->is_silent)
		log_line("cannot read %s/%s" SUFFIX ": %s", store->path, id, problem->text);
}

static int log_no_report(const struct store *store, const char *id)
{
	if (store->is_silent)
		return -ENOENT;
	return log_fail(-ENOENT, "no report '%s' in %s; 'jitscope crashes list' shows the reports",
			id, store->path);
}

int store_read(struct store *store, const char *id, json_t **ret)
{
	struct report_problem problem;

	if (store->fd < 0 || strchr(id, '/'))
		return log_no_report(store, id);

	int err = store_load(store, id, REPORT_WHOLE, ret, &problem);
	if (err)
		log_problem(store, id, &problem);
	return err;
}

int store_find(struct store *store, const char *prefix, char **ret_id)
{
	cleanup(names_deinit) name_vec ids = { 0 };
	const char *found = NULL;
	size_t matches = 0;
	int err = store_ids(store, &ids);

	if (err)
		return log_open_failure(store, false, err);
	vec_foreach(id, &ids) {
		if (strncmp(*id, prefix, strlen(prefix)) != 0)
			continue;
		found = *id;
		matches++;
		if (strcmp(*id, prefix) == 0) {
			matches = 1;
			break;
		}
	}
	if (!found)
		return log_no_report(store, prefix);
	if (matches > 1)
		return log_fail(-ENOTUNIQ, "%zu reports start with '%s'; give more of the id",
				matches, prefix);
	*ret_id = xstrdup(found);
	return 0;
}

struct listed {
	int64_t time_us;
	const char *id;
	json_t *summary;
};

typedef VEC(struct listed) listed_vec;

static int listed_compare(const void *a, const void *b)
{
	const struct listed *left = a, *right = b;

	if (left->time_us != right->time_us)
		return left->time_us < right->time_us ? -1 : 1;
	return strcmp(left->id, right->id);
}

static void listed_add(listed_vec *list, const char *id, const json_t *head)
{
	struct listed entry = { .id = id, .summary = report_summary(head) };

	/* The file's name is what `show` takes, should someone have renamed it. */
	json_set_text(entry.summary, "id", id);
	member_time(head, "time", &entry.time_us);
	vec_push(list, entry);
}

/* Empties the list into a sorted array. */
static json_t *listed_finish(listed_vec *list)
{
	json_t *summaries = must_alloc(json_array());

	if (list->count)
		qsort(list->items, list->count, sizeof(struct listed), listed_compare);
	vec_foreach(entry, list)
		json_array_append_new(summaries, entry->summary);
	vec_deinit(list);
	return summaries;
}

static int store_scan(struct store *store, enum report_extent extent, json_t **ret,
		      size_t *ret_skipped)
{
	cleanup(names_deinit) name_vec ids = { 0 };
	listed_vec list = { 0 };
	size_t denied = 0, damaged = 0;
	int err = store_ids(store, &ids);

	if (err)
		return log_open_failure(store, false, err);
	vec_foreach(id, &ids) {
		struct report_problem problem;
		cleanup(json_decrefp) json_t *head = NULL;

		err = store_load(store, *id, extent, &head, &problem);
		if (!err) {
			listed_add(&list, *id, head);
		} else if (err == -EACCES) {
			denied++;
		} else if (err != -ENOENT) {
			log_problem(store, *id, &problem);
			damaged++;
		}
	}
	if (denied && !store->is_silent)
		log_line("cannot read %zu of the reports in %s: %s; " NEEDS_READ_ACCESS, denied,
			 store->path, strerror(EACCES));
	*ret = listed_finish(&list);
	*ret_skipped = denied + damaged;
	return 0;
}

int store_list(struct store *store, json_t **ret, size_t *ret_skipped)
{
	return store_scan(store, REPORT_HEAD, ret, ret_skipped);
}

int store_find_newest(struct store *store, char **ret_id)
{
	cleanup(json_decrefp) json_t *summaries = NULL;
	size_t skipped = 0;
	int err = store_scan(store, REPORT_CAUSE, &summaries, &skipped);

	if (err)
		return err;

	size_t count = json_array_size(summaries);
	if (count == 0 && skipped)
		return -EBADMSG;
	if (count == 0)
		return log_fail(-ENOENT, "no crash reports in %s; " NAME_THE_DIR, store->path);
	*ret_id = xstrdup(member_text(json_array_get(summaries, count - 1), "id", ""));
	return 0;
}

static void history_add(struct report_history *history, const json_t *report)
{
	int64_t time_us;

	history->count++;
	if (member_time(report, "time", &time_us) &&
	    (!history->since || time_us / MICROSECONDS < history->since))
		history->since = time_us / MICROSECONDS;
}

void store_history(struct store *store, const json_t *report, struct report_history *ret)
{
	const char *fingerprint = member_text(report, "fingerprint", NULL);
	cleanup(names_deinit) name_vec ids = { 0 };

	*ret = (struct report_history){ 0 };
	if (!fingerprint || store_ids(store, &ids) < 0)
		return;

	history_add(ret, report);
	vec_foreach(id, &ids) {
		struct report_problem problem;
		cleanup(json_decrefp) json_t *head = NULL;

		if (store_load(store, *id, REPORT_CAUSE, &head, &problem) == 0 &&
		    member_equals(head, "fingerprint", fingerprint) &&
		    !json_equal(json_object_get(head, "id"), json_object_get(report, "id")))
			history_add(ret, head);
	}
}
