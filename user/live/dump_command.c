#include "live/dump_command.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/pidfd.h>
#include <sys/wait.h>

#include "base/child.h"
#include "base/text.h"
#include "base/vec.h"

#define MESSAGE_START "jitscope: "

int dump_command_init(uint32_t pid, const char *const *flags, struct dump_command *command)
{
	cleanup(freep) char *scope = xasprintf("--pid=%u", pid);
	VEC(char *) arguments = { 0 };

	*command = (struct dump_command){ .child_fd = -1,
					  .output_fd = memfd_create("threads", MFD_CLOEXEC),
					  .message_fd = memfd_create("messages", MFD_CLOEXEC) };
	if (command->output_fd < 0 || command->message_fd < 0)
		return -errno;
	vec_push(&arguments, "jitscope");
	vec_push(&arguments, "threads");
	vec_push(&arguments, scope);
	do
		vec_push(&arguments, (char *)*flags);
	while (*flags++);

	int err = child_spawn("/proc/self/exe", arguments.items, command->output_fd,
			      command->message_fd, &command->child);
	vec_deinit(&arguments);
	if (err) {
		command->child = 0;
		return err;
	}
	command->child_fd = pidfd_open(command->child, 0);
	return command->child_fd < 0 ? -errno : 0;
}

void dump_command_deinit(struct dump_command *command)
{
	if (command->child) {
		kill(-command->child, SIGKILL);
		waitpid(command->child, NULL, 0);
	}
	closep(&command->child_fd);
	closep(&command->output_fd);
	closep(&command->message_fd);
}

bool dump_command_wait(struct dump_command *command, int timeout_ms)
{
	int status;

	if (command->child &&
	    poll(&(struct pollfd){ command->child_fd, POLLIN, 0 }, 1, timeout_ms) > 0) {
		command->has_failed = waitpid(command->child, &status, 0) < 0 || status != 0;
		command->child = 0;
	}
	return !command->child;
}

char *dump_command_problem(const struct dump_command *command)
{
	char text[1024] = "";

	if (!command->has_failed)
		return NULL;
	if (pread(command->message_fd, text, sizeof(text) - 1, 0) <= 0)
		return xstrdup("'jitscope threads' ended with no message; is memory short?");
	text_trim_end(text);
	return xstrdup(text + (text_starts_with(text, MESSAGE_START) ? strlen(MESSAGE_START) : 0));
}
