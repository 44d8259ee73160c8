/* `jitscope perf`: finds its subcommand; and `inject`, for a recording that was made separately. */
#include <errno.h>
#include <fcntl.h>
#include <getopt.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/log.h"
#include "cmd/commands.h"
#include "cmd/options.h"
#include "perf/inject.h"
#include "perf/tool.h"

#define COMMAND "perf"
#define SPOOL_BYTES (64 << 10)

const char perf_help[] =
	"Usage: jitscope perf record [--jitdump DIR] PERF-OPTION... [-- COMMAND...]\n"
	"       jitscope perf inject [-i IN] -o OUT --jitdump DIR\n"
	"\n"
	"Makes a recording on which plain perf report, script and annotate show the names and\n"
	"lines of managed code. That code goes into the folder OUT.jit.\n"
	"\n"
	"record runs 'perf record' with its options, such as -p PID, -a, -g or -o OUT. It needs\n"
	"root; as with 'sudo perf record', COMMAND runs as root and the files are root's.\n"
	"  --jitdump DIR         keep the jitdump files, in DIR\n"
	"  --jitdump-limit SIZE  the most for one of them (default 1G)\n"
	"\n"
	"inject takes a recording of 'perf record -k mono', and the files that 'jitscope run' or\n"
	"'jitscope watch' wrote meanwhile with --jitdump DIR.\n"
	"  -i, --input IN        the recording, which is not changed (default perf.data); - is "
	"stdin\n"
	"  -o, --output OUT      the new one; - is stdout\n"
	"  -h, --help            print this help\n";

static const struct option options[] = {
	{ "input", required_argument, NULL, 'i' },
	{ "output", required_argument, NULL, 'o' },
	{ "jitdump", required_argument, NULL, 'd' },
	{ "help", no_argument, NULL, 'h' },
	{ 0 },
};

/* Samples are read in order of time, which a pipe does not allow. */
static int stream_spool(int fd, const char *name)
{
	cleanup(closep) int spool = file_open_scratch();
	cleanup(freep) char *part = xzalloc(SPOOL_BYTES);
	int err = spool < 0 ? spool : 0;
	ssize_t got = 0;

	while (!err && (got = TEMP_FAILURE_RETRY(read(fd, part, SPOOL_BYTES))) > 0)
		err = file_write(spool, part, got);
	if (got < 0)
		return log_errno(-errno, "cannot read %s", name);
	return err ? log_errno(err, "cannot copy %s into %s (TMPDIR names another folder)", name,
			       file_scratch_folder())
		   : take_fd(spool);
}

static int input_open(const struct injection *injection)
{
	bool is_standard = strcmp(injection->input, STANDARD_STREAM) == 0;
	cleanup(closep) int fd =
		is_standard ? dup(STDIN_FILENO) : open(injection->input, O_RDONLY | O_CLOEXEC);
	struct stat input, output;

	if (fd < 0 || fstat(fd, &input))
		return log_errno(-errno, "cannot open %s", injection->input);
	if (S_ISDIR(input.st_mode))
		return log_fail(
			-EISDIR,
			"%s is a folder; recordings of --threads or --kcore are not supported",
			injection->input);
	if (!S_ISREG(input.st_mode) && !S_ISFIFO(input.st_mode) && !S_ISSOCK(input.st_mode))
		return log_fail(-EINVAL, "cannot use %s: it is a device, and not a perf.data file",
				injection->input);
	if ((strcmp(injection->output, STANDARD_STREAM) ? stat(injection->output, &output)
							: fstat(STDOUT_FILENO, &output)) == 0 &&
	    output.st_ino == input.st_ino && output.st_dev == input.st_dev)
		return log_fail(-EINVAL,
				"the output is the same file as the input %s; give -o another name",
				injection->input);
	return S_ISREG(input.st_mode) ? take_fd(fd) : stream_spool(fd, injection->input);
}

static int cmd_perf_inject(int argc, char **argv)
{
	struct injection injection = { .input = "perf.data", .stream_fd = STDOUT_FILENO };
	int option, err = 0;

	opterr = 0;
	while (!err && (option = getopt_long(argc, argv, ":hi:o:", options, NULL)) != -1) {
		if (option == 'h')
			return print_help(perf_help) ? STATUS_FAILED : 0;
		if (option == 'i')
			injection.input = optarg;
		else if (option == 'o')
			injection.output = optarg;
		else if (option == 'd')
			injection.dump_dir = optarg;
		else
			err = usage_bad_option(COMMAND, option, argv);
	}
	if (err)
		return STATUS_USAGE;
	if (optind < argc || !injection.output || !*injection.output || !injection.dump_dir) {
		usage_error(COMMAND,
			    "inject takes -i IN, -o OUT and --jitdump DIR, and nothing else");
		return STATUS_USAGE;
	}

	cleanup(freep) char *perf = perf_find();
	cleanup(closep) int fd = perf ? input_open(&injection) : -ENOENT;
	signal(SIGXFSZ, SIG_IGN);
	injection.input_fd = fd;
	injection.perf = perf;
	return fd < 0 || injection_run(&injection) ? STATUS_FAILED : 0;
}

int cmd_perf(int argc, char **argv)
{
	const char *word = argc > 1 ? argv[1] : "";

	if (strcmp(word, "record") == 0)
		return cmd_perf_record(argc - 1, argv + 1);
	if (strcmp(word, "inject") == 0)
		return cmd_perf_inject(argc - 1, argv + 1);
	if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0)
		return print_help(perf_help) ? STATUS_FAILED : 0;
	usage_error(COMMAND, "give record or inject; for all else use perf itself");
	return STATUS_USAGE;
}
