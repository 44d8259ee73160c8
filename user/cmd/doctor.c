/* `jitscope doctor`: tries each thing that watching needs, on jitscope's own process alone. */
#include <fcntl.h>
#include <getopt.h>
#include <string.h>

#include "base/json.h"
#include "cmd/commands.h"
#include "cmd/options.h"
#include "kernel/requirements.h"
#include "report/query.h"
#include "report/view.h"
#include "watch/probes.h"

static const char help[] =
	"Usage: jitscope doctor [--require FEATURES] [--format text|json]\n"
	"\n"
	"Checks what this kernel and these privileges allow, and names the mend for each lack.\n"
	"The exit status is 1 if anything but the last two is lacking.\n"
	"\n"
	"  --require LIST   the status is 1 only if one of these cannot work: crashes, threads,\n"
	"                   counters, uprobes, jitdump, trace, host, or a check by its name\n"
	"  --format FORMAT  text (default) or json\n"
	"  -h, --help       print this help\n";

static const struct option options[] = {
	{ "require", required_argument, NULL, 'r' },
	{ "format", required_argument, NULL, 'f' },
	{ "help", no_argument, NULL, 'h' },
	{ 0 },
};

enum check {
	CHECK_PRIVILEGES,
	CHECK_BTF,
	CHECK_PROGRAMS,
	CHECK_ITERATOR,
	CHECK_UPROBES,
	CHECK_SAMPLING,
	CHECK_HOST_PIDS, /* from here on, they count only if they are required */
	CHECK_CGROUPS,
	CHECK_COUNT,
};

#define BIT(check) (1U << CHECK_##check)
#define FOR_CRASHES (BIT(PRIVILEGES) | BIT(BTF) | BIT(PROGRAMS) | BIT(ITERATOR) | BIT(SAMPLING))
#define FOR_PROBES (FOR_CRASHES | BIT(UPROBES))

static const struct {
	const char *name;
	unsigned checks;
} features[] = {
	{ "crashes", FOR_CRASHES },	 { "threads", FOR_CRASHES },
	{ "counters", BIT(PRIVILEGES) }, { "jitdump", FOR_PROBES },
	{ "trace", FOR_PROBES },	 { "host", FOR_CRASHES | BIT(HOST_PIDS) | BIT(CGROUPS) },
};

static const struct {
	const char *name;
	const char *title;
} checks[CHECK_COUNT] = {
	{ "privileges", "root privileges" },
	{ "btf", "the kernel's BTF" },
	{ "programs", "BPF programs on signals and processes" },
	{ "task-iterator", "BPF task iterators, to attach and to read blocked threads" },
	{ "uprobes", "uprobes, to follow a runtime's compiler and fatal paths" },
	{ "sampling", "timer samples, to read running threads" },
	{ "host-pids", "the host's processes, for watch --all" },
	{ "cgroup-v2", "cgroup v2, for --cgroup and the names of containers and units" },
};

static int ignore_record(void *context, void *record, size_t size)
{
	(void)context, (void)record, (void)size;
	return 0;
}

/* Returns true if there is no problem. */
static bool note(json_t *results, enum check check, const char *problem)
{
	json_t *result = json_array_get(results, check);

	json_set_text(result, "status", problem ? "missing" : "ok");
	json_set_text(result, "problem", problem);
	return !problem;
}

static void note_error(json_t *results, enum check check, int err, const char *mend)
{
	cleanup(freep) char *problem = err < 0 ? xasprintf("%s; %s", strerror(-err), mend) : NULL;

	note(results, check, problem);
}

/* The probe goes on the ELF header, which is never executed. */
static int try_uprobe(struct kernel *kernel)
{
	cleanup(closep) int fd = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
	cleanup(probes_release) struct probes probes = { 0 };
	int link = kernel_attach_uprobe(kernel, getpid(), fd, 0, 0);

	if (link >= 0)
		vec_push(&probes.links, (struct probe_link){ .fd = link });
	return link;
}

static void run_checks(json_t *results)
{
	const struct sweep_request request = { .mode = SWEEP_DONE };
	cleanup(kernel_freep) struct kernel *kernel = NULL;
	bool privileged = note(results, CHECK_PRIVILEGES, requirement_privileges());

	note(results, CHECK_HOST_PIDS, requirement_host_pids());
	note(results, CHECK_CGROUPS, requirement_cgroups());
	if (!note(results, CHECK_BTF, requirement_btf()) || !privileged)
		return;

	int err = kernel_open((struct kernel_options){ .ring_bytes = RING_BYTES_MIN },
			      ignore_record, NULL, &kernel);
	note_error(results, CHECK_PROGRAMS, err, requirement_load_mend(err));
	if (err)
		return;

	int sampler = kernel_attach_sampler(kernel, getpid());
	closep(&sampler);
	note_error(results, CHECK_SAMPLING, sampler,
		   "allow perf_event_open(), on a kernel with CONFIG_PERF_EVENTS=y");
	note_error(results, CHECK_ITERATOR, kernel_sweep(kernel, getpid(), request, NULL, 0),
		   "boot Linux 6.1 or later");
	note_error(
		results, CHECK_UPROBES, try_uprobe(kernel),
		"mount /sys and allow perf_event_open(), on a kernel with CONFIG_UPROBE_EVENTS=y");
}

static void print_results(const json_t *results)
{
	for (enum check check = 0; check < CHECK_COUNT; check++) {
		const json_t *result = json_array_get(results, check);
		const char *problem = json_get_text(result, "problem");

		printf("%-9s %s\n", json_get_text(result, "status"), checks[check].title);
		if (problem)
			printf("%-9s %s\n", "", problem);
	}
}

static int doctor_run(unsigned required, bool as_json)
{
	cleanup(json_decrefp) json_t *all = json_object();
	json_t *results = json_ensure_array(all, "checks");
	bool healthy = true;

	for (enum check check = 0; check < CHECK_COUNT; check++)
		json_array_append_new(results, json_pack("{ss ss}", "name", checks[check].name,
							 "status", "untested"));
	run_checks(results);
	for (enum check check = 0; check < CHECK_COUNT; check++)
		healthy &= !(required >> check & 1) ||
			   member_equals(json_array_get(results, check), "status", "ok");
	json_object_set_new(all, "ok", json_boolean(healthy));
	if (as_json)
		report_print_json(stdout, all);
	else
		print_results(results);
	return flush_output() || !healthy ? STATUS_FAILED : 0;
}

static unsigned word_checks(const char *word)
{
	for (size_t i = 0; i < ARRAY_SIZE(features); i++)
		if (!strcasecmp(word, features[i].name))
			return features[i].checks;
	for (enum check check = 0; check < CHECK_COUNT; check++)
		if (!strcasecmp(word, checks[check].name))
			return 1U << check;
	return 0;
}

static int parse_required(const char *list, unsigned *required)
{
	cleanup(freep) char *words = xstrdup(list);

	for (char *rest = words, *word; (word = strsep(&rest, ", "));) {
		if (*word && !word_checks(word))
			return usage_error("doctor", "--require knows no feature '%s'", word);
		*required |= word_checks(word);
	}
	return *required ? 0 : usage_error("doctor", "--require is empty");
}

int cmd_doctor(int argc, char **argv)
{
	unsigned required = 0;
	bool is_json = false;
	int option, err = 0;

	opterr = 0;
	while (!err && (option = getopt_long(argc, argv, ":h", options, NULL)) != -1) {
		if (option == 'h')
			return print_help(help) ? STATUS_FAILED : 0;
		if (option == 'f')
			err = parse_text_or_json("doctor", optarg, &is_json);
		else if (option == 'r')
			err = parse_required(optarg, &required);
		else
			err = usage_bad_option("doctor", option, argv);
	}
	if (!err && optind < argc)
		err = usage_error("doctor", "unexpected argument '%s'", argv[optind]);
	return err ? STATUS_USAGE : doctor_run(required ?: FOR_PROBES, is_json);
}
