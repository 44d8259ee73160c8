#include "trace/hook_folder.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "base/file.h"
#include "base/log.h"
#include "native/binary.h"

__asm__(".pushsection .rodata\n"
	"hook_start: .incbin \"" HOOK_PATH "\"\n"
	"hook_end:\n"
	".popsection");
extern const char hook_start[], hook_end[];

/* The command may run as any user. Returns a descriptor for reading and writing. */
static int folder_add(const struct hook_folder *folder, const char *name, const void *data,
		      size_t size)
{
	cleanup(freep) char *path = xasprintf("%s/%s", folder->path, name);
	cleanup(closep) int fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	int err = fd < 0 || fchmod(fd, 0644) ? -errno : file_write(fd, data, size);

	return err ?: take_fd(fd);
}

static int folder_fill(struct hook_folder *folder, const struct trace_settings *settings)
{
	cleanup(freep) struct hook_plan *plan = xzalloc(sizeof(*plan));
	cleanup(binary_freep) struct binary *binary = NULL;

	plan->rule_count = trace_settings_rules(settings, plan->rules);
	plan->sleep_ms = settings->sleep_ms;
	plan->string_length = settings->string_length;
	folder->plan_fd = folder_add(folder, HOOK_PLAN, plan, sizeof(*plan));
	if (folder->plan_fd < 0)
		return folder->plan_fd;
	folder->library_fd = folder_add(folder, HOOK_LIBRARY, hook_start,
					(uintptr_t)hook_end - (uintptr_t)hook_start);
	if (folder->library_fd < 0)
		return folder->library_fd;
	if (flock(folder->plan_fd, LOCK_EX) || chmod(folder->path, 0711))
		return -errno;

	int err = binary_open(folder->library_fd, &binary);
	if (!err)
		folder->site_offset = binary_export(binary, HOOK_SITE) - binary_text_shift(binary);
	return err;
}

int hook_folder_new(const struct trace_settings *settings, struct hook_folder **ret)
{
	cleanup(freep) char *scratch = realpath(file_scratch_folder(), NULL);
	struct statvfs system;

	if (!scratch || statvfs(scratch, &system))
		return log_errno(-errno, "cannot put the hook library in %s",
				 file_scratch_folder());
	if (system.f_flag & ST_NOEXEC || strpbrk(scratch, " \t\n:=;$\"'"))
		return log_fail(
			-EINVAL, "the hook library cannot be loaded from %s, %s; set TMPDIR",
			scratch,
			system.f_flag & ST_NOEXEC ? "which is mounted noexec"
						  : "whose name does not fit a runtime's options");

	cleanup(freep) char *path = xasprintf("%s/jitscope-hook-XXXXXX", scratch);
	if (!mkdtemp(path))
		return log_errno(-errno, "cannot put the hook library in %s", scratch);

	cleanup(hook_folder_freep) struct hook_folder *folder = xzalloc(sizeof(*folder));
	*folder = (struct hook_folder){ .path = take_ptr(path), .library_fd = -1, .plan_fd = -1 };

	int err = folder_fill(folder, settings);
	if (err)
		return log_errno(err, "cannot put the hook library in %s", scratch);
	*ret = take_ptr(folder);
	return 0;
}

static void folder_remove(const struct hook_folder *folder, const char *name)
{
	cleanup(freep) char *path = xasprintf("%s/%s", folder->path, name);

	unlink(path);
}

void hook_folder_free(struct hook_folder *folder)
{
	if (!folder)
		return;
	folder_remove(folder, HOOK_PLAN);
	if (folder->stays_for) {
		log_line("the hook library stays in %s, for %s", folder->path, folder->stays_for);
	} else {
		folder_remove(folder, HOOK_LIBRARY);
		rmdir(folder->path);
	}
	closep(&folder->library_fd);
	closep(&folder->plan_fd);
	free(folder->path);
	free(folder);
}

static void variable_append(const char *name, char separator, const char *value)
{
	const char *old = getenv(name) ?: "";
	cleanup(freep) char *joined = xasprintf("%s%.*s%s", old, !!*old, &separator, value);

	setenv(name, joined, true);
}

/*
 * Mono takes a profiler's name, and leaves the search for its file to the loader. Code that it has
 * compiled ahead of time calls no profiler, so that is not used.
 */
void hook_folder_export(const struct hook_folder *folder)
{
	cleanup(freep) char *agent = xasprintf("-agentpath:%s/" HOOK_LIBRARY, folder->path);

	variable_append("JAVA_TOOL_OPTIONS", ' ', agent);
	variable_append("MONO_ENV_OPTIONS", ' ', "--profile=jitscope -O=-aot");
	variable_append("LD_LIBRARY_PATH", ':', folder->path);
}

void hook_folder_return_ticket(const struct hook_folder *folder, uint64_t ticket)
{
	off_t offset = offsetof(struct hook_plan, tickets) + ticket % HOOK_TICKETS * sizeof(ticket);

	if (folder && ticket && pwrite(folder->plan_fd, &ticket, sizeof(ticket), offset) < 0)
		log_errno(-errno, "cannot tell the hook library that its dump is done");
}
