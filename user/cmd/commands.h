/* The commands. Each takes its own name as argv[0] and returns the program's exit status. */
#pragma once

enum {
	STATUS_FAILED = 1,
	STATUS_USAGE = 2,
};

#define DEFAULT_DIR "/var/lib/jitscope"

int cmd_run(int argc, char **argv);
int cmd_watch(int argc, char **argv);
int cmd_threads(int argc, char **argv);
int cmd_counters(int argc, char **argv);
int cmd_ps(int argc, char **argv);
int cmd_top(int argc, char **argv);
int cmd_crashes(int argc, char **argv);
int cmd_trace(int argc, char **argv);
int cmd_perf(int argc, char **argv);
int cmd_perf_record(int argc, char **argv);
int cmd_doctor(int argc, char **argv);

extern const char perf_help[];
