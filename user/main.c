/* Finds the command and runs it. */
#include <libelf.h>
#include <string.h>

#include "base/alloc.h"
#include "base/log.h"
#include "base/version.h"
#include "cmd/commands.h"
#include "cmd/options.h"

static const char help[] =
	"Usage: jitscope COMMAND [OPTION...]\n"
	"\n"
	"Tells what every thread of a Java, .NET, Mono or native process is doing, or was when it\n"
	"died. The process needs no agent, flag or restart.\n"
	"\n"
	"  run -- COMMAND...    start a program and report its crashes\n"
	"  watch -p PID         report the crashes of running processes\n"
	"  watch --all          or those of every process on the host, in any container\n"
	"  ps                   list the runtimes of this host, and what works for each\n"
	"  threads -p PID       print the stacks of a running process, without stopping it\n"
	"  threads --core FILE  print the stacks in a core file\n"
	"  counters -p PID      print the counters of a running runtime, once or as a stream\n"
	"  top                  show the runtimes of this host at a glance\n"
	"  crashes [list]       list the stored reports\n"
	"  crashes show [ID]    print a report, by default the newest\n"
	"  trace list|set|show  list the tracepoints, change a watcher's, or print the flight "
	"recorder\n"
	"  perf record ...      run perf record, and name the managed code in its samples\n"
	"  perf inject ...      do that for a recording that was made separately\n"
	"  doctor               check what this kernel and these privileges allow\n"
	"\n"
	"  -h, --help           print this help; after a command, that command's\n"
	"  --version            print the version\n"
	"\n"
	"All but crashes, threads --core, perf inject, trace list and trace show FILE need root.\n";

static const struct {
	const char *name;
	int (*run)(int argc, char **argv);
} commands[] = {
	{ "run", cmd_run },	    { "watch", cmd_watch },
	{ "threads", cmd_threads }, { "counters", cmd_counters },
	{ "crashes", cmd_crashes }, { "perf", cmd_perf },
	{ "top", cmd_top },	    { "doctor", cmd_doctor },
	{ "trace", cmd_trace },	    { "ps", cmd_ps },
};

int main(int argc, char **argv)
{
	if (argc < 2) {
		fputs(help, stderr);
		return STATUS_USAGE;
	}

	const char *word = argv[1];
	if (!strcmp(word, "--help") || !strcmp(word, "-h") || !strcmp(word, "help"))
		return print_help(help) ? STATUS_FAILED : 0;
	if (!strcmp(word, "--version"))
		return print_help("jitscope " JITSCOPE_VERSION "\n") ? STATUS_FAILED : 0;

	elf_version(EV_CURRENT);
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		if (!strcmp(word, commands[i].name))
			return commands[i].run(argc - 1, argv + 1);
	log_line("unknown %s '%s'; see 'jitscope --help'", *word == '-' ? "option" : "command",
		 word);
	return STATUS_USAGE;
}
