#include "base/quantity.h"

#include <ctype.h>
#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"

uint64_t size_parse(const char *text)
{
	static const char units[] = "KMG";
	char *end;
	uint64_t number = isdigit((unsigned char)*text) ? strtoull(text, &end, 10) : 0;

	if (!number || !*end)
		return number;
	if (number > UINT32_MAX)
		return 0;

	const char *unit = strchr(units, toupper((unsigned char)*end++));
	if (!unit || (*end && strcasecmp(end, "B") != 0 && strcasecmp(end, "iB") != 0))
		return 0;
	return number << 10 * (unit - units + 1);
}

bool duration_parse(const char *text, uint64_t bare_ns, uint64_t *ret_ns)
{
	const struct {
		const char *name;
		uint64_t ns;
	} units[] = {
		{ "", bare_ns },	  { "us", NS_PER_US },	  { "ms", NS_PER_MS },
		{ "s", NS_PER_S },	  { "m", 60 * NS_PER_S }, { "min", 60 * NS_PER_S },
		{ "h", 3600 * NS_PER_S }, { "d", NS_PER_DAY },
	};
	char *unit;
	double number = strtod(text, &unit);

	if (unit == text || unit != text + strspn(text, "0123456789."))
		return false;
	unit += strspn(unit, " ");
	for (size_t i = 0; i < ARRAY_SIZE(units); i++) {
		double ns = number * (double)units[i].ns;

		if (units[i].ns && !strcasecmp(unit, units[i].name) && ns <= 3650.0 * NS_PER_DAY) {
			*ret_ns = (uint64_t)(ns + 0.25);
			return true;
		}
	}
	return false;
}
