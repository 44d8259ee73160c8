#include "cmd/launch.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <pwd.h>
#include <string.h>
#include <sys/wait.h>

#include "base/log.h"

struct identity {
	bool changes;
	uid_t uid;
	gid_t gid;
	char *name; /* NULL if the user has no account */
};

static bool parse_id(const char *text, unsigned *ret)
{
	if (!text || !*text || text[strspn(text, "0123456789")] || strlen(text) > 10)
		return false;

	unsigned long id = strtoul(text, NULL, 10);
	*ret = id;
	return id < (uid_t)-1;
}

/* The user that was asked for, else the one who called sudo. */
static int identity_find(const char *user, struct identity *ret)
{
	bool from_sudo = !user && geteuid() == 0 && getenv("SUDO_UID");
	const char *word = from_sudo ? getenv("SUDO_UID") : user;
	const struct passwd *account = word && !from_sudo ? getpwnam(word) : NULL;
	unsigned uid = 0, gid;

	if (!word)
		return 0;
	if (!account && !parse_id(word, &uid))
		return log_fail(-EINVAL, "there is no user '%s'; give --user a name or a number",
				word);
	account = account ?: getpwuid(uid);
	if (!from_sudo || !parse_id(getenv("SUDO_GID"), &gid))
		gid = account ? account->pw_gid : uid;
	*ret = (struct identity){ true, account ? account->pw_uid : uid, gid,
				  account ? xstrdup(account->pw_name) : NULL };
	return 0;
}

static int identity_assume(const struct identity *identity)
{
	if (!identity->changes)
		return 0;
	if ((identity->name ? initgroups(identity->name, identity->gid) : setgroups(0, NULL)) ||
	    setgid(identity->gid) || setuid(identity->uid))
		return log_errno(-errno, "cannot become user %u", identity->uid);
	return 0;
}

static void __attribute__((noreturn))
child_run(char **command, const struct identity *identity, int gate_fd)
{
	char go;

	if (TEMP_FAILURE_RETRY(read(gate_fd, &go, 1)) != 1 || identity_assume(identity))
		_exit(STATUS_RUN_FAILED);
	execvp(command[0], command);

	int err = log_errno(-errno, "cannot run %s", command[0]);
	_exit(err == -ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_EXECUTE);
}

/* So that whoever is at the other end of a pipe sees it close when the command closes it. */
static void leave_descriptors_to_child(int gate_fd, const fd_list *others)
{
	fd_list keep = { 0 };

	vec_foreach(fd, others)
		vec_push(&keep, *fd);
	vec_push(&keep, STDERR_FILENO);
	vec_push(&keep, gate_fd);
	descriptors_close_others(&keep);
	vec_deinit(&keep);

	int fd;
	while ((fd = open("/dev/null", O_RDWR | O_CLOEXEC)) >= 0 && fd <= STDERR_FILENO)
		;
	closep(&fd);
}

int launch_start(char **command, const struct launch_options *options, struct launch *ret)
{
	struct identity identity = { 0 };
	int err = options->keeps_user ? 0 : identity_find(options->user, &identity), ends[2];
	cleanup(freep) char *name = identity.name;

	if (err)
		return err;
	if (pipe2(ends, O_CLOEXEC))
		return log_errno(-errno, "cannot start %s", command[0]);

	/* With a standard descriptor closed, the pipe would take its place. */
	cleanup(closep) int child_end = ends[0];
	cleanup(closep) int gate_fd = fcntl(ends[1], F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	close(ends[1]);

	pid_t pid = gate_fd < 0 ? -1 : fork();
	if (pid < 0)
		return log_errno(-errno, "cannot start %s", command[0]);
	if (pid == 0) {
		close(gate_fd);
		if (options->hook)
			hook_folder_export(options->hook);
		child_run(command, &identity, child_end);
	}
	close(take_fd(child_end));
	leave_descriptors_to_child(gate_fd, &options->kept_fds);
	*ret = (struct launch){ pid, take_fd(gate_fd) };
	return 0;
}

void launch_release(struct launch *launch, bool start)
{
	if (start && write(launch->gate_fd, "", 1) != 1)
		log_errno(-errno, "the command ended before it could start");
	close(take_fd(launch->gate_fd));
}

int launch_wait(const struct launch *launch)
{
	int status;

	if (TEMP_FAILURE_RETRY(waitpid(launch->pid, &status, 0)) < 0)
		return STATUS_RUN_FAILED;
	return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}
