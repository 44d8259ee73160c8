#include "base/signals.h"

#include <signal.h>
#include <string.h>

#include "base/alloc.h"

/* Those that sigabbrev_np() does not give. */
static const struct {
	const char *name;
	int number;
} aliases[] = { { "IO", SIGIO }, { "IOT", SIGIOT }, { "CLD", SIGCHLD } };

/* Returns -1 unless the text is one or two digits. */
static int parse_digits(const char *text)
{
	size_t length = strspn(text, "0123456789");

	return length && length <= 2 && !text[length] ? (int)strtol(text, NULL, 10) : -1;
}

/* `rest` follows the name of one end of the range, and `sign` leads away from that end. */
static int parse_real_time(const char *rest, char sign)
{
	int distance = !*rest ? 0 : *rest == sign ? parse_digits(rest + 1) : -1;

	if (distance < 0 || distance > SIGRTMAX - SIGRTMIN)
		return 0;
	return sign == '+' ? SIGRTMIN + distance : SIGRTMAX - distance;
}

int signal_parse(const char *word)
{
	const char *name = strncasecmp(word, "SIG", 3) == 0 ? word + 3 : word;
	int number = parse_digits(name);

	if (number >= 0)
		return number <= SIGRTMAX ? number : 0;
	if (strncasecmp(name, "RTMIN", 5) == 0)
		return parse_real_time(name + 5, '+');
	if (strncasecmp(name, "RTMAX", 5) == 0)
		return parse_real_time(name + 5, '-');
	for (number = 1; number < SIGRTMIN; number++)
		if (sigabbrev_np(number) && strcasecmp(name, sigabbrev_np(number)) == 0)
			return number;
	for (size_t i = 0; i < ARRAY_SIZE(aliases); i++)
		if (strcasecmp(name, aliases[i].name) == 0)
			return aliases[i].number;
	return 0;
}

struct signal_name signal_name(unsigned number)
{
	const char *letters = sigabbrev_np((int)number);
	struct signal_name name;

	if (letters)
		snprintf(name.text, sizeof(name.text), "SIG%s", letters);
	else
		snprintf(name.text, sizeof(name.text), "SIG%u", number);
	return name;
}
