#include "base/json.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/text.h"

void json_set_text(json_t *object, const char *key, const char *bytes)
{
	if (!bytes || !*bytes)
		return;

	cleanup(freep) char *text = text_from_bytes(bytes);
	json_object_set_new(object, key, json_string(text));
}

void json_set_int(json_t *object, const char *key, int64_t value)
{
	json_object_set_new(object, key, json_integer(value));
}

void json_set_hex(json_t *object, const char *key, uint64_t value)
{
	json_object_set_new(object, key, json_sprintf("0x%" PRIx64, value));
}

struct time_text wall_time_text(uint64_t ns)
{
	time_t seconds = ns / NS_PER_S;
	struct time_text time;
	struct tm utc;
	size_t length = strftime(time.text, sizeof(time.text), "%FT%T", gmtime_r(&seconds, &utc));

	snprintf(time.text + length, sizeof(time.text) - length, ".%06uZ",
		 (unsigned)(ns % NS_PER_S / NS_PER_US));
	return time;
}

struct time_text boot_time_text(uint64_t boot_ns)
{
	return wall_time_text(clock_boot_wall_ns() + boot_ns);
}

void json_set_boot_time(json_t *object, const char *key, uint64_t boot_ns)
{
	json_object_set_new(object, key, json_string(boot_time_text(boot_ns).text));
}

const char *json_get_text(const json_t *object, const char *key)
{
	return json_string_value(json_object_get(object, key));
}

bool json_get_hex(const json_t *object, const char *key, uint64_t *ret)
{
	const char *text = json_get_text(object, key);
	char *end;

	if (!text || strncmp(text, "0x", 2) != 0)
		return false;
	errno = 0;
	uint64_t value = strtoull(text, &end, 16);
	if (errno || *end)
		return false;
	*ret = value;
	return true;
}

static json_t *json_ensure(json_t *object, const char *key, json_t *(*make)(void))
{
	if (!json_object_get(object, key))
		json_object_set_new(object, key, make());
	return json_object_get(object, key);
}

json_t *json_ensure_object(json_t *object, const char *key)
{
	return json_ensure(object, key, json_object);
}

json_t *json_ensure_array(json_t *object, const char *key)
{
	return json_ensure(object, key, json_array);
}
