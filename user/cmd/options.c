#include "cmd/options.h"

#include <errno.h>
#include <getopt.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/moment.h"
#include "base/redaction.h"
#include "base/text.h"

int usage_error(const char *command, const char *format, ...)
{
	char message[1024];
	va_list args;

	va_start(args, format);
	vsnprintf(message, sizeof(message), format, args);
	va_end(args);
	return log_fail(-EINVAL, "%s; see 'jitscope %s --help'", message, command);
}

int usage_bad_option(const char *command, int option, char **argv)
{
	const char *word = argv[optind - 1];

	if (option == ':')
		return usage_error(command, "%s needs a value", word);
	if (optopt && strncmp(word, "--", 2) != 0)
		return usage_error(command, "unknown option -%c", optopt);
	return usage_error(command, "unknown option %s", word);
}

int parse_text_or_json(const char *command, const char *word, bool *ret_is_json)
{
	*ret_is_json = strcasecmp(word, "json") == 0;
	if (*ret_is_json || strcasecmp(word, "text") == 0)
		return 0;
	return usage_error(command, "--format takes text or json, not '%s'", word);
}

static int usage_bad_moment(const char *command, const char *flag, const char *word)
{
	return usage_error(command,
			   "%s takes a time such as 15m, 14:03 or '2026-03-12 14:03', not '%s'",
			   flag, word);
}

int parse_period(const char *command, struct period_words words, uint64_t *since_ns,
		 uint64_t *until_ns)
{
	uint64_t now_ns = clock_read_ns(CLOCK_REALTIME);

	if (words.since && !moment_parse(words.since, now_ns, since_ns))
		return usage_bad_moment(command, "--since", words.since);
	if (words.until && !moment_parse_end(words.until, now_ns, *since_ns, until_ns))
		return usage_bad_moment(command, "--until", words.until);
	if (words.since && words.until && *until_ns <= *since_ns)
		return usage_error(command, "--until %s is not after --since %s", words.until,
				   words.since);
	return 0;
}

int parse_service(const char *command, const char *word, const char **ret)
{
	*ret = word;
	return *word ? 0 : usage_error(command, "--service is empty");
}

int parse_redaction(const char *command, const char *list, unsigned *kinds)
{
	*kinds |= redaction_parse(list);
	if (redaction_parse(list))
		return 0;
	return usage_error(
		command,
		"--redact takes a list of args, messages, paths and names, or all, not '%s'", list);
}

int flush_output(void)
{
	if (fflush(stdout) == 0 && !ferror(stdout))
		return 0;
	return log_errno(errno ? -errno : -EIO, "cannot write to standard output");
}

int print_help(const char *text)
{
	fputs(text, stdout);
	return flush_output();
}

/* Blanks separate too, as in the output of pidof and pgrep. */
int usage_stray_pid(const char *command, const char *operand)
{
	return usage_error(command, "unexpected argument '%s'%s", operand,
			   text_to_count(operand, INT32_MAX) ? "; a process id goes after -p" : "");
}

int parse_pids(const char *command, const char *list, pid_list *pids)
{
	cleanup(freep) char *words = xstrdup(list);
	char *rest = words, *word;

	while ((word = strsep(&rest, ", \t\r\n"))) {
		unsigned long pid = strtoul(word, NULL, 10);
		bool known = false;

		if (!*word)
			continue;
		if (word[strspn(word, "0123456789")] || !pid || pid > INT32_MAX)
			return usage_error(command, "'%s' is not a process id", word);
		vec_foreach(other, pids)
			known |= *other == pid;
		if (!known)
			vec_push(pids, pid);
	}
	return 0;
}
