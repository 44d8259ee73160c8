#include "counters/system.h"

#include <fcntl.h>
#include <string.h>

#define TEXT_MAX 8192 /* the groups come before the sizes in `status`, and may take much of it */
#define KIB 1024
#define TICKS_100NS_PER_S 10000000
#define PF_FORKNOEXEC 0x40

/* Counted from the state, which follows the name. */
enum {
	STAT_FLAGS = 6,
	STAT_MINOR_FAULTS,
	STAT_CHILD_MINOR_FAULTS,
	STAT_USER_TIME = 11,
	STAT_SYSTEM_TIME,
	STAT_THREADS = 17,
	STAT_FIELDS,
};

void system_files_init(int thread_fd, struct system_files *ret)
{
	*ret = (struct system_files){ openat(thread_fd, "stat", O_RDONLY | O_CLOEXEC),
				      openat(thread_fd, "status", O_RDONLY | O_CLOEXEC),
				      open("/proc/loadavg", O_RDONLY | O_CLOEXEC) };
}

void system_files_deinit(struct system_files *files)
{
	closep(&files->stat_fd);
	closep(&files->status_fd);
	closep(&files->load_fd);
	*files = SYSTEM_FILES_CLOSED;
}

static bool text_read(int fd, char text[TEXT_MAX])
{
	ssize_t size = pread(fd, text, TEXT_MAX - 1, 0);

	text[size > 0 ? size : 0] = '\0';
	return size > 0;
}

static void figure_set(struct system_figures *figures, enum system_figure figure, uint64_t value)
{
	figures->known |= UINT64_C(1) << figure;
	figures->value[figure] = value;
}

static void figures_parse_stat(struct system_figures *figures, char *text)
{
	uint64_t field[STAT_FIELDS] = { 0 }, tick = TICKS_100NS_PER_S / sysconf(_SC_CLK_TCK);
	char *at = strrchr(text, ')');

	for (size_t i = 0; i < STAT_FIELDS; i++) {
		at = at ? strchr(at + 1, ' ') : NULL;
		if (!at)
			return;
		field[i] = strtoull(at, NULL, 10);
	}
	figures->has_executed = !(field[STAT_FLAGS] & PF_FORKNOEXEC);
	figure_set(figures, FIGURE_USER_TIME, field[STAT_USER_TIME] * tick);
	figure_set(figures, FIGURE_SYSTEM_TIME, field[STAT_SYSTEM_TIME] * tick);
	figure_set(figures, FIGURE_TOTAL_TIME,
		   (field[STAT_USER_TIME] + field[STAT_SYSTEM_TIME]) * tick);
	/* This is the sum that Mono shows. */
	figure_set(figures, FIGURE_PAGE_FAULTS,
		   field[STAT_MINOR_FAULTS] + field[STAT_CHILD_MINOR_FAULTS]);
	figure_set(figures, FIGURE_THREADS, field[STAT_THREADS]);
}

/* The kernel escapes a newline in the name, so no label can be forged. */
static void figures_parse_status(struct system_figures *figures, const char *text)
{
	static const struct {
		const char *label;
		enum system_figure figure;
	} sizes[] = {
		{ "\nVmSize:", FIGURE_VIRTUAL_BYTES },
		{ "\nVmRSS:", FIGURE_RESIDENT_BYTES },
		{ "\nVmData:", FIGURE_DATA_BYTES },
		{ "\nVmSwap:", FIGURE_SWAP_BYTES },
	};

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		const char *line = strstr(text, sizes[i].label);

		if (line && strchr(line + 1, '\n'))
			figure_set(figures, sizes[i].figure,
				   strtoull(line + strlen(sizes[i].label), NULL, 10) * KIB);
	}
}

static void figures_parse_loads(struct system_figures *figures, char *text)
{
	for (enum system_figure figure = FIGURE_LOAD_1; figure <= FIGURE_LOAD_15; figure++) {
		uint64_t whole = strtoull(text, &text, 10);

		if (*text != '.')
			return;
		figure_set(figures, figure, whole * 100 + strtoull(text + 1, &text, 10));
	}
}

bool system_files_read(const struct system_files *files, bool with_loads,
		       struct system_figures *ret)
{
	char text[TEXT_MAX];

	*ret = (struct system_figures){ 0 };
	if (!text_read(files->stat_fd, text))
		return false;
	figures_parse_stat(ret, text);
	/* A main thread that has exited keeps its files, but they show no memory. */
	if (!text_read(files->status_fd, text) ||
	    (strstr(text, "\nThreads:") && !strstr(text, "\nVmSize:")))
		return false;
	figures_parse_status(ret, text);
	if (with_loads && text_read(files->load_fd, text))
		figures_parse_loads(ret, text);
	return true;
}
