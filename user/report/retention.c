#include "report/retention.h"

#include "base/clock.h"
#include "base/hash.h"
#include "base/lock.h"
#include "report/query.h"

/* Reports that have something in common. */
struct group {
	uint64_t key;
	size_t count;
	uint64_t bytes;
	UT_hash_handle hh;
};

enum {
	BY_SERVICE,
	BY_BUG,
	BY_USER,
	GROUPINGS,
};

struct kept {
	char *id;
	bool is_listed, is_snapshot;
	int64_t time_us;
	uint64_t bytes;
	struct group *groups[GROUPINGS];
	UT_hash_handle hh;
};

struct retention {
	struct store *store;
	pthread_mutex_t lock;
	struct kept *reports;
	struct group *groups;
	uint64_t bytes[2]; /* by `is_snapshot` */
};

struct retention *retention_new(struct store *store)
{
	struct retention *retention = xzalloc(sizeof(*retention));

	*retention = (struct retention){ .store = store, .lock = PTHREAD_MUTEX_INITIALIZER };
	return retention;
}

void retention_free(struct retention *retention)
{
	if (!retention)
		return;
	hash_drain(kept, retention->reports) {
		free(kept->id);
		free(kept);
	}
	hash_drain(group, retention->groups)
		free(group);
	free(retention);
}

static void retention_forget(struct retention *retention, struct kept *kept)
{
	for (int i = 0; i < GROUPINGS; i++) {
		struct group *group = kept->groups[i];

		group->bytes -= kept->bytes;
		if (--group->count == 0 && retention->groups) {
			HASH_DEL(retention->groups, group);
			free(group);
		}
	}
	retention->bytes[kept->is_snapshot] -= kept->bytes;
	HASH_DEL(retention->reports, kept);
	free(kept->id);
	free(kept);
}

/* Takes over `name`. */
static void kept_join(struct retention *retention, struct kept *kept, int grouping, char *name)
{
	uint64_t key = XXH3_64bits_withSeed(name, strlen(name), 2 * grouping + kept->is_snapshot);
	struct group *group;

	free(name);
	HASH_FIND(hh, retention->groups, &key, sizeof(key), group);
	if (!group) {
		group = xzalloc(sizeof(*group));
		group->key = key;
		HASH_ADD(hh, retention->groups, key, sizeof(key), group);
	}
	group->count++;
	group->bytes += kept->bytes;
	kept->groups[grouping] = group;
}

/* A file that is no report is not ours to remove. In a private one, the bug stands for the service.
 */
static struct kept *retention_learn(struct retention *retention, const char *id, uint64_t bytes)
{
	cleanup(json_decrefp) json_t *head = NULL;
	uint64_t uid = 0;
	int64_t time_us;

	if (store_peek(retention->store, id, &head) || !member_time(head, "time", &time_us))
		return NULL;

	const char *bug = member_text(head, "fingerprint", "");
	const char *service = report_service(head) ?: bug;
	struct kept *kept = xzalloc(sizeof(*kept));

	*kept = (struct kept){ xstrdup(id), .is_snapshot = report_is_snapshot(head),
			       .time_us = time_us, .bytes = bytes };
	member_count(json_object_get(head, "process"), "uid", &uid);
	kept_join(retention, kept, BY_SERVICE, xasprintf("%ju %s", (uintmax_t)uid, service));
	kept_join(retention, kept, BY_BUG, xasprintf("%ju %s %s", (uintmax_t)uid, bug, service));
	kept_join(retention, kept, BY_USER, xasprintf("%ju", (uintmax_t)uid));
	retention->bytes[kept->is_snapshot] += bytes;
	HASH_ADD_KEYPTR(hh, retention->reports, kept->id, strlen(id), kept);
	return kept;
}

static void retention_see(void *context, const char *id, uint64_t bytes)
{
	struct retention *retention = context;
	struct kept *kept;

	HASH_FIND_STR(retention->reports, id, kept);
	if (kept && kept->bytes != bytes)
		retention_forget(retention, take_ptr(kept));
	kept = kept ?: retention_learn(retention, id, bytes);
	if (kept)
		kept->is_listed = true;
}

/*
 * Which goes first: one of the largest service that has several, and there of the commonest bug.
 * Once each service has only one, it is one of the user who has most, since anyone can make up
 * services. The oldest of those.
 */
static bool kept_goes_before(const struct kept *a, const struct kept *b)
{
	const struct group *const *left = (const struct group *const *)a->groups;
	const struct group *const *right = (const struct group *const *)b->groups;
	bool has_several = left[BY_SERVICE]->count > 1;
	int payer = has_several ? BY_SERVICE : BY_USER;

	if (has_several != (right[BY_SERVICE]->count > 1))
		return has_several;
	if (left[payer]->bytes != right[payer]->bytes)
		return left[payer]->bytes > right[payer]->bytes;
	if (left[BY_BUG]->count != right[BY_BUG]->count)
		return left[BY_BUG]->count > right[BY_BUG]->count;
	return a->time_us < b->time_us;
}

static void retention_remove(struct retention *retention, struct kept *kept)
{
	store_remove(retention->store, kept->id);
	retention_forget(retention, kept);
}

static size_t retention_shrink(struct retention *retention, bool is_snapshot, uint64_t limit)
{
	size_t removed = 0;

	for (; limit && retention->bytes[is_snapshot] > limit; removed++) {
		struct kept *first = NULL;

		hash_foreach(kept, retention->reports)
			if (kept->is_snapshot == is_snapshot &&
			    (!first || kept_goes_before(kept, first)))
				first = kept;
		if (!first)
			break;
		retention_remove(retention, first);
	}
	return removed;
}

size_t retention_enforce(struct retention *retention, struct retention_limits limits)
{
	int64_t oldest_us = (int64_t)((clock_read_ns(CLOCK_REALTIME) - limits.age_ns) / NS_PER_US);
	struct kept *kept, *next;
	size_t removed = 0;

	if (!limits.crash_bytes && !limits.snapshot_bytes && !limits.age_ns)
		return 0;

	lock_scope(&retention->lock);
	store_visit(retention->store, retention_see, retention);
	HASH_ITER(hh, retention->reports, kept, next) {
		if (!kept->is_listed) {
			retention_forget(retention, kept);
		} else if (limits.age_ns && kept->time_us < oldest_us) {
			retention_remove(retention, kept);
			removed++;
		} else {
			kept->is_listed = false;
		}
	}
	return removed + retention_shrink(retention, false, limits.crash_bytes) +
	       retention_shrink(retention, true, limits.snapshot_bytes);
}
