/* `jitscope perf record`: writes dumps while the installed perf records, and then injects them. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/log.h"
#include "cmd/features.h"
#include "cmd/options.h"
#include "cmd/perf_scope.h"
#include "cmd/relay.h"
#include "kernel/requirements.h"
#include "perf/inject.h"
#include "perf/tool.h"

#define COMMAND "perf"

struct record {
	char *perf;
	struct record_arguments arguments;
	pid_list pids;
	struct watch_options options;
	char *own_dump_dir; /* to be removed, unless something went wrong */
	const char *output;
	struct stat before; /* the output's, if it existed */

	/* If perf is to write to stdout, it writes to the spool, and the injection to the stream.
	 */
	int spool_fd, stream_fd;
	struct relay relay;
	bool lost_code;
};

static void record_deinit(struct record *record)
{
	free(record->perf);
	record_arguments_deinit(&record->arguments);
	vec_deinit(&record->pids);
	free(record->own_dump_dir);
	closep(&record->spool_fd);
	closep(&record->stream_fd);
}

static int record_read_arguments(struct record *record, int argc, char **argv)
{
	cleanup(bytes_deinit) struct bytes help = { 0 };
	int status = perf_run((char *[]){ record->perf, "record", "-h", NULL }, -1, &help);

	if (status < 0)
		return log_errno(status, "cannot run %s", record->perf);
	if (!strstr((char *)help.data, "--clockid"))
		return log_fail(-ENOEXEC, "%s does not work as perf: it says '%.200s'",
				record->perf, (char *)help.data);
	record_arguments_init(argc, argv, (char *)help.data, &record->arguments);
	return 0;
}

static bool clock_is_monotonic(const char *name)
{
	name += strncasecmp(name, "CLOCK_", strlen("CLOCK_")) ? 0 : strlen("CLOCK_");
	return !strcasecmp(name, "mono") || !strcasecmp(name, "monotonic") || !strcmp(name, "1");
}

static int record_check(struct record *record)
{
	const struct record_arguments *arguments = &record->arguments;
	struct stat output;

	if (arguments->clock && !clock_is_monotonic(arguments->clock))
		return usage_error(
			COMMAND,
			"code is dated by the clock CLOCK_MONOTONIC, not '%s'; leave out -k",
			arguments->clock);
	if (arguments->skips_time)
		return usage_error(COMMAND, "samples need their times; leave out --no-timestamp");
	if (arguments->output && stat(arguments->output, &output) == 0 && S_ISFIFO(output.st_mode))
		return usage_error(COMMAND, "%s is a pipe; give '-o -' and redirect stdout",
				   arguments->output);
	if (arguments->unsupported)
		return usage_error(
			COMMAND,
			"--%s makes perf write several files, which record does not support",
			arguments->unsupported);
	if (arguments->dump_limit &&
	    parse_dump_limit(COMMAND, arguments->dump_limit, &record->options.export.dump_limit))
		return -EINVAL;

	const char *lack = requirement_privileges();
	return lack ? log_fail(-EPERM, "%s", lack) : perf_scope_list(arguments, &record->pids);
}

/* As perf decides it. */
static const char *record_find_output(const struct record *record)
{
	struct stat status;

	if (record->arguments.output)
		return record->arguments.output;
	return fstat(STDOUT_FILENO, &status) == 0 && S_ISFIFO(status.st_mode) ? STANDARD_STREAM
									      : "perf.data";
}

static int record_prepare_files(struct record *record)
{
	record->output = record_find_output(record);
	if (strcmp(record->output, STANDARD_STREAM) == 0) {
		record->stream_fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
		record->spool_fd = file_open_scratch();
		if (record->spool_fd < 0 || dup2(record->spool_fd, STDOUT_FILENO) < 0)
			return log_errno(record->spool_fd < 0 ? record->spool_fd : -errno,
					 "cannot record into %s (TMPDIR names another folder)",
					 file_scratch_folder());
	} else {
		stat(record->output, &record->before);
	}
	record->options.export.dump_dir = record->arguments.dump_dir;
	if (record->arguments.dump_dir)
		return 0;
	record->own_dump_dir = xasprintf("%s/jitscope-dumps-XXXXXX", file_scratch_folder());
	record->options.export.dump_dir = mkdtemp(record->own_dump_dir);
	return record->options.export.dump_dir
		       ? 0
		       : log_errno(-errno, "cannot write in %s (TMPDIR names another folder)",
				   file_scratch_folder());
}

static void record_remove_dumps(const struct record *record)
{
	cleanup(closedirp) DIR *dir = record->own_dump_dir ? opendir(record->own_dump_dir) : NULL;

	if (!dir)
		return;
	for (struct dirent *entry; (entry = readdir(dir));)
		unlinkat(dirfd(dir), entry->d_name, 0);
	rmdir(record->own_dump_dir);
}

static int record_launch(struct record *record, struct launch *ret)
{
	char *const first[] = { record->perf, "record", "--timestamp", "--clockid=monotonic" };
	const fd_list keep = { (int[]){ record->spool_fd, record->stream_fd }, 2, 2 };
	word_list words = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(first) - !!record->arguments.clock; i++)
		vec_push(&words, first[i]);
	if (!record->arguments.output && record->spool_fd >= 0)
		vec_push(&words, "--output=" STANDARD_STREAM);
	vec_foreach(word, &record->arguments.for_perf)
		vec_push(&words, *word);
	vec_push(&words, NULL);

	int err = launch_start(
		words.items, &(struct launch_options){ .keeps_user = true, .kept_fds = keep }, ret);
	vec_deinit(&words);
	return err;
}

/* Returns perf's status, or a negative errno. */
static int record_run_perf(struct record *record)
{
	cleanup(watcher_freep) struct watcher *watcher = NULL;
	struct launch launch;
	int err = record_launch(record, &launch);

	if (err)
		return err;
	err = watcher_new(&record->options, NULL, NULL, &watcher)
		      ?: relay_start(watcher, launch.pid, record->perf, &record->relay);
	/* One that has ended is perf's to complain of. */
	vec_foreach(pid, &record->pids)
		if (!err && *pid != (uint32_t)launch.pid)
			watcher_add(watcher, *pid, PROCESS_CHILDREN, NULL);

	int status = relay_run(&record->relay, &launch, !err);
	if (err)
		return err;
	watcher_finish(watcher);
	record->lost_code = watcher_lost_output(watcher);
	return status;
}

/* The recording that perf has just written, or -ENOENT if it has not. */
static int record_open_input(const struct record *record)
{
	cleanup(closep) int fd = record->spool_fd >= 0
					 ? dup(record->spool_fd)
					 : file_open_regular(AT_FDCWD, record->output);
	struct stat status;

	if (fd < 0 || fstat(fd, &status) || !status.st_size ||
	    (status.st_ino == record->before.st_ino &&
	     !memcmp(&status.st_mtim, &record->before.st_mtim, sizeof(status.st_mtim))))
		return -ENOENT;
	return take_fd(fd);
}

static int record_pass_on(const struct record *record)
{
	cleanup(file_view_deinit) struct file_view view = { 0 };
	int err = file_view_init(record->spool_fd, &view)
			  ?: file_write(record->stream_fd, view.data, view.size);

	return err ? log_errno(err, "cannot write to stdout") : 0;
}

/* Whatever goes wrong, the user is left with perf's own recording. */
static bool record_finish(const struct record *record)
{
	cleanup(closep) int fd = record_open_input(record);
	const struct injection injection = {
		.input_fd = fd,
		.input = record->spool_fd >= 0 ? "perf's output" : record->output,
		.output = record->output,
		.stream_fd = record->stream_fd,
		.dump_dir = record->options.export.dump_dir,
		.perf = record->arguments.skips_cache ? NULL : record->perf,
	};
	enum injection_end end = fd < 0 ? INJECTION_DONE : injection_run(&injection);
	bool is_kept = (end == INJECTION_BAD_INPUT || end == INJECTION_UNWRITTEN) &&
		       (record->spool_fd < 0 || record_pass_on(record) == 0);

	if (is_kept && end == INJECTION_UNWRITTEN)
		log_line("the recording is as perf made it; to try again: "
			 "jitscope perf inject -i %s -o OUT --jitdump %s",
			 record->spool_fd < 0 ? record->output : "IN", injection.dump_dir);
	else
		record_remove_dumps(record);
	return end == INJECTION_DONE;
}

int cmd_perf_record(int argc, char **argv)
{
	cleanup(record_deinit) struct record record = { .options = FEATURE_DEFAULTS,
							.spool_fd = -1,
							.stream_fd = -1 };

	if (argc == 2 && (!strcmp(argv[1], "-h") || !strcmp(argv[1], "--help")))
		return print_help(perf_help) ? STATUS_FAILED : 0;
	record.options.dir = NULL;
	record.perf = perf_find();
	if (!record.perf || record_read_arguments(&record, argc, argv))
		return STATUS_FAILED;
	if (record.arguments.wants_help)
		return print_help(perf_help) ? STATUS_FAILED : 0;

	int err = record_check(&record);
	if (err)
		return err == -EINVAL ? STATUS_USAGE : STATUS_FAILED;

	int status = record_prepare_files(&record) ?: record_run_perf(&record);
	if (status < 0) {
		record_remove_dumps(&record);
		return STATUS_FAILED;
	}
	relay_unblock();
	if (!record_finish(&record) || record.lost_code)
		return status ?: STATUS_FAILED;
	relay_mirror_interrupt(&record.relay, status);
	return status;
}
