#include "base/moment.h"

#include <ctype.h>
#include <string.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/quantity.h"

/* Reads HH:MM[:SS[.fraction]], and returns what follows it; or NULL. */
static const char *time_of_day_parse(const char *text, struct tm *parts, uint64_t *fraction_ns)
{
	const char *rest = strptime(text, "%H:%M", parts);

	if (rest && *rest == ':')
		rest = strptime(rest, ":%S", parts);
	if (!rest || *rest != '.')
		return rest;
	for (uint64_t digit_ns = NS_PER_S / 10; isdigit((unsigned char)*++rest); digit_ns /= 10)
		*fraction_ns += (*rest - '0') * digit_ns;
	return rest;
}

static time_t local_seconds(struct tm parts)
{
	parts.tm_isdst = -1;
	return mktime(&parts);
}

bool moment_parse(const char *text, uint64_t now_ns, uint64_t *ret_ns)
{
	time_t now = (time_t)(now_ns / NS_PER_S), seconds;
	uint64_t ns = 0;
	struct tm parts, dated = { 0 };

	if (duration_parse(text, 0, &ns)) {
		*ret_ns = now_ns - MIN(ns, now_ns);
		return true;
	}
	localtime_r(&now, &parts);
	parts.tm_sec = 0;

	const char *after_date = strptime(text, "%Y-%m-%d", &dated), *rest = after_date;
	if (after_date)
		parts = dated;
	if (!after_date || (*rest && strchr("Tt ", *rest)))
		rest = time_of_day_parse(after_date ? rest + 1 : text, &parts, &ns);
	if (!rest)
		return false;
	if (*rest) {
		rest = after_date ? strptime(rest, "%z", &dated) : NULL;
		if (!rest || *rest)
			return false;
		seconds = timegm(&parts) - dated.tm_gmtoff;
	} else {
		parts.tm_mday -= !after_date && local_seconds(parts) > now;
		seconds = local_seconds(parts);
	}
	*ret_ns = seconds * NS_PER_S + ns;
	return seconds >= 0 && (uint64_t)seconds < INT64_MAX / NS_PER_S;
}

bool moment_parse_end(const char *text, uint64_t now_ns, uint64_t start_ns, uint64_t *ret_ns)
{
	uint64_t ago_ns;

	if (!moment_parse(text, now_ns, ret_ns))
		return false;
	return *ret_ns > start_ns || duration_parse(text, 0, &ago_ns) ||
	       moment_parse(text, now_ns + NS_PER_DAY, ret_ns);
}
