/* Shorthands over jansson for the report's conventions. Getters accept NULL and any JSON type. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

/* Sets any bytes as valid UTF-8 text. NULL or "" sets nothing: what is unknown is left out. */
void json_set_text(json_t *object, const char *key, const char *bytes);
void json_set_int(json_t *object, const char *key, int64_t value);
/* Addresses and offsets are "0x…" strings, since JSON numbers lose bits past 2^53. */
void json_set_hex(json_t *object, const char *key, uint64_t value);

struct time_text {
	char text[40];
};

/* A time since 1970, or one of BPF's clock, as RFC 3339. */
struct time_text wall_time_text(uint64_t ns);
struct time_text boot_time_text(uint64_t boot_ns);
void json_set_boot_time(json_t *object, const char *key, uint64_t boot_ns);

/* Returns NULL unless the member is a string. */
const char *json_get_text(const json_t *object, const char *key);
bool json_get_hex(const json_t *object, const char *key, uint64_t *ret);

/* Returns the member, which is added as an empty object or array if it is missing. */
json_t *json_ensure_object(json_t *object, const char *key);
json_t *json_ensure_array(json_t *object, const char *key);
