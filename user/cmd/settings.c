#include "cmd/settings.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "base/log.h"
#include "base/text.h"
#include "cmd/options.h"
#include "trace/properties.h"

#define BLANKS " \t"

void settings_deinit(struct settings *settings)
{
	vec_deinit(&settings->list);
	free(settings->text);
}

int settings_read_flags(const struct syntax *syntax, int argc, char **argv, struct settings *ret)
{
	int option;

	opterr = 0;
	while ((option = getopt_long(argc, argv, syntax->letters, syntax->options, NULL)) != -1) {
		if (option == ':' || option == '?')
			return usage_bad_option(syntax->command, option, argv);
		if (option == syntax->config)
			ret->path = optarg;
		vec_push(&ret->list, (struct setting){ option, optarg, 0 });
	}
	return 0;
}

static bool list_has(const int *options, int option)
{
	while (*options && *options != option)
		options++;
	return *options;
}

static bool flag_wins(const struct syntax *syntax, const struct settings *settings, int option)
{
	vec_foreach(flag, &settings->list)
		if (!flag->line &&
		    (flag->option == option ||
		     (list_has(syntax->rivals, option) && list_has(syntax->rivals, flag->option))))
			return true;
	return false;
}

static const struct option *syntax_find(const struct syntax *syntax, char *name)
{
	const struct option *option = syntax->options;

	name += strspn(name, "-");
	for (char *at = name; (at = strchr(at, '_'));)
		*at = '-';
	while (option->name && strcasecmp(option->name, name) != 0)
		option++;
	return option->name ? option : NULL;
}

/* Cuts the line after its name, and returns the value, without any quotes around it. */
static char *line_split(char *line)
{
	char *end = line + strcspn(line, BLANKS "="), *value = end + strspn(end, BLANKS);

	value += *value == '=';
	value += strspn(value, BLANKS);
	*end = '\0';

	size_t length = strlen(value);
	if (length < 2 || !strchr("\"'", *value) || value[length - 1] != *value)
		return value;
	value[length - 1] = '\0';
	return value + 1;
}

static bool word_is_among(const char *word, const char *const words[4])
{
	for (int i = 0; i < 4; i++)
		if (!strcasecmp(word, words[i]))
			return true;
	return false;
}

static int settings_add_line(const struct syntax *syntax, char *line, unsigned number,
			     struct settings *settings)
{
	static const char *const yes[] = { "yes", "true", "on", "1" };
	static const char *const no[] = { "no", "false", "off", "0" };
	const char *value = line_split(line);
	const struct option *option = syntax_find(syntax, line);

	if (!option)
		return usage_error(syntax->command, "unknown setting '%s'", line);
	if (list_has(syntax->flag_only, option->val))
		return usage_error(syntax->command, "%s works only as a flag", option->name);
	if (option->has_arg && !*value)
		return usage_error(syntax->command, "%s needs a value", option->name);
	if (!option->has_arg && word_is_among(value, no))
		return 0;
	if (!option->has_arg && *value && !word_is_among(value, yes))
		return usage_error(syntax->command, "%s takes yes or no, not '%s'", option->name,
				   value);
	if (!flag_wins(syntax, settings, option->val))
		vec_push(&settings->list,
			 (struct setting){ option->val, option->has_arg ? value : NULL, number });
	return 0;
}

int settings_add_lines(const struct syntax *syntax, char *text, struct settings *settings)
{
	unsigned number = 0;
	int err = 0;

	for (char *line; !err && (line = properties_next_line(&text));) {
		log_set_place(settings->path, ++number);
		line += strspn(line, BLANKS);
		text_trim_end(line);
		if (*line)
			err = settings_add_line(syntax, line, number, settings);
	}
	log_set_place(NULL, 0);
	return err;
}

int settings_read_file(const struct syntax *syntax, const struct settings *flags,
		       struct settings *ret)
{
	ret->path = flags->path;
	vec_foreach(flag, &flags->list)
		if (!flag->line)
			vec_push(&ret->list, *flag);
	if (!ret->path)
		return 0;

	int err = properties_read(AT_FDCWD, ret->path, &ret->text);
	if (err == -EFBIG)
		return log_fail(err, "%s is past the limit of %d KiB for a config file", ret->path,
				PROPERTIES_BYTES_MAX >> 10);
	if (err == -EILSEQ)
		return log_fail(err, "%s is not text, and so no config file", ret->path);
	if (err)
		return log_errno(err, "cannot read the config file %s", ret->path);
	return settings_add_lines(syntax, ret->text, ret);
}

/* The first from `at` on, or the end. */
static size_t settings_seek(const struct settings *settings, size_t at, int option)
{
	while (at < settings->list.count && settings->list.items[at].option != option)
		at++;
	return at;
}

bool settings_have(const struct settings *settings, int option)
{
	return settings_seek(settings, 0, option) < settings->list.count;
}

bool settings_agree(const struct settings *a, const struct settings *b, int option)
{
	size_t left = settings_seek(a, 0, option), right = settings_seek(b, 0, option);

	while (left < a->list.count && right < b->list.count &&
	       !strcmp(a->list.items[left].value ?: "", b->list.items[right].value ?: "")) {
		left = settings_seek(a, left + 1, option);
		right = settings_seek(b, right + 1, option);
	}
	return left == a->list.count && right == b->list.count;
}

int settings_apply(const struct settings *settings,
		   int (*apply)(void *context, int option, const char *value), void *context)
{
	int err = 0;

	vec_foreach(setting, &settings->list) {
		log_set_place(setting->line ? settings->path : NULL, setting->line);
		err = err ?: apply(context, setting->option, setting->value);
	}
	log_set_place(NULL, 0);
	return err;
}
