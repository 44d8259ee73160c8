#include "base/units.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/alloc.h"

struct units units_count(uint64_t count)
{
	struct units units = { 0 };
	char digits[24];
	int length = snprintf(digits, sizeof(digits), "%" PRIu64, count);

	for (int from = 0, to = 0; from < length; from++) {
		if (from > 0 && (length - from) % 3 == 0)
			units.text[to++] = ',';
		units.text[to++] = digits[from];
	}
	return units;
}

struct units units_bytes(uint64_t bytes)
{
	static const char *const names[] = { "B", "KiB", "MiB", "GiB", "TiB" };
	double value = (double)bytes;
	struct units units;
	size_t unit = 0;

	for (; value >= 1024 && unit + 1 < ARRAY_SIZE(names); unit++)
		value /= 1024;
	snprintf(units.text, sizeof(units.text), "%.*f %s", unit > 0 && value < 100, value,
		 names[unit]);
	return units;
}

struct units units_duration(uint64_t us)
{
	uint64_t seconds = us / 1000000, minutes = seconds / 60, hours = minutes / 60;
	struct units units;
	size_t size = sizeof(units.text);

	if (us < 1000000)
		snprintf(units.text, size, "%.*f ms", us < 10000, (double)us / 1e3);
	else if (seconds < 60)
		snprintf(units.text, size, "%.1fs", (double)us / 1e6);
	else if (minutes < 60)
		snprintf(units.text, size, "%" PRIu64 "m%02" PRIu64 "s", minutes, seconds % 60);
	else if (hours < 24)
		snprintf(units.text, size, "%" PRIu64 "h%02" PRIu64 "m", hours, minutes % 60);
	else
		snprintf(units.text, size, "%" PRIu64 "d%02" PRIu64 "h", hours / 24, hours % 24);
	return units;
}

struct units units_time(time_t time, const char *strftime_format)
{
	struct units units;
	struct tm parts;

	if (!gmtime_r(&time, &parts) ||
	    !strftime(units.text, sizeof(units.text), strftime_format, &parts))
		return (struct units){ "?" };
	return units;
}
