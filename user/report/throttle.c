#include "report/throttle.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/param.h>

#include "base/hash.h"
#include "base/quantity.h"
#include "base/text.h"
#include "report/query.h"

#define DROPS_FILE ".dropped"
#define DROPS_LOCK ".dropped-lock"
#define BUGS_MAX 4096 /* past which the one that was seen longest ago is forgotten */

struct bucket {
	char *key;
	uint64_t full_ns; /* when it has all its credit back */
	uint64_t dropped; /* since it last had credit */
	UT_hash_handle hh;
};

bool rate_limit_parse(const char *text, struct rate_limit *ret)
{
	const char *period = strchr(text, '/');

	*ret = (struct rate_limit){ 0 };
	if (!period)
		return !strcasecmp(text, "none");

	cleanup(freep) char *count = must_alloc(strndup(text, period - text));
	cleanup(freep) char *one = xasprintf("1%s", period + 1);
	ret->count = text_to_count(count, 1000000);
	return ret->count &&
	       duration_parse(strchr("0123456789", period[1]) ? period + 1 : one, 0,
			      &ret->period_ns) &&
	       ret->period_ns;
}

static void bucket_free(struct bucket *bucket)
{
	free(bucket->key);
	free(bucket);
}

void throttle_deinit(struct throttle *throttle)
{
	hash_drain(bucket, throttle->buckets)
		bucket_free(bucket);
	json_decref(take_ptr(throttle->unsaved));
}

/* Anyone can take another's name, and so must not use up its credit. */
static char *report_key(const json_t *report)
{
	uint64_t uid = 0;

	member_count(json_object_get(report, "process"), "uid", &uid);
	return xasprintf("%s %ju %s", member_text(report, "fingerprint", ""), (uintmax_t)uid,
			 report_service(report) ?: "");
}

/* An object keeps the order in which its members were added. */
static void counts_add(json_t *counts, const char *key, uint64_t more)
{
	uint64_t count = 0;

	member_count(counts, key, &count);
	json_object_del(counts, key);
	json_set_int(counts, key, (int64_t)(count + more));
	while (json_object_size(counts) > BUGS_MAX)
		json_object_del(counts, json_object_iter_key(json_object_iter(counts)));
}

/* Makes it the newest. Takes over `key`. */
static struct bucket *throttle_use(struct throttle *throttle, char *key)
{
	struct bucket *bucket;

	HASH_FIND_STR(throttle->buckets, key, bucket);
	if (bucket) {
		HASH_DEL(throttle->buckets, bucket);
		free(key);
	} else {
		bucket = xzalloc(sizeof(*bucket));
		bucket->key = key;
	}
	if (HASH_COUNT(throttle->buckets) >= BUGS_MAX) {
		struct bucket *oldest = throttle->buckets;

		HASH_DEL(throttle->buckets, oldest);
		bucket_free(oldest);
	}
	HASH_ADD_KEYPTR(hh, throttle->buckets, bucket->key, strlen(bucket->key), bucket);
	return bucket;
}

uint64_t throttle_charge(struct throttle *throttle, struct rate_limit limit, const json_t *report,
			 uint64_t now_ns)
{
	if (!limit.count)
		return 0;

	struct bucket *bucket = throttle_use(throttle, report_key(report));
	uint64_t debt_ns = MIN(MAX(bucket->full_ns, now_ns) - now_ns, limit.period_ns);

	debt_ns += limit.period_ns / limit.count;
	if (debt_ns <= limit.period_ns) {
		bucket->full_ns = now_ns + debt_ns;
		return bucket->dropped = 0;
	}
	throttle->unsaved = throttle->unsaved ?: json_object();
	counts_add(throttle->unsaved, bucket->key, 1);
	return ++bucket->dropped;
}

json_t *drops_load(const struct store *store)
{
	cleanup(closep) int fd =
		openat(store_fd(store), DROPS_FILE, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	cleanup(fclosep) FILE *file = fd < 0 ? NULL : must_alloc(fdopen(take_fd(fd), "r"));
	cleanup(json_decrefp) json_t *counts = file ? json_loadf(file, 0, NULL) : NULL;

	return json_is_object(counts) ? take_ptr(counts) : json_object();
}

uint64_t drops_take(json_t *counts, const json_t *report)
{
	cleanup(freep) char *key = report_key(report);
	uint64_t count = 0;

	member_count(counts, key, &count);
	json_object_del(counts, key);
	return count;
}

void throttle_save(struct throttle *throttle, struct store *store)
{
	if (!throttle->unsaved)
		return;

	cleanup(closep) int lock = openat(store_fd(store), DROPS_LOCK,
					  O_CREAT | O_RDONLY | O_NOFOLLOW | O_CLOEXEC, 0600);
	if (lock < 0 || flock(lock, LOCK_EX | LOCK_NB))
		return;

	cleanup(json_decrefp) json_t *counts = drops_load(store);
	const json_t *count;
	const char *key;

	json_object_foreach(throttle->unsaved, key, count)
		counts_add(counts, key, json_integer_value(count));

	cleanup(freep) char *text = must_alloc(json_dumps(counts, JSON_COMPACT));
	if (store_write_file(store, DROPS_FILE, text) == 0)
		json_decref(take_ptr(throttle->unsaved));
}
