#include "report/thread_groups.h"

#include <ctype.h>
#include <string.h>
#include <xxhash.h>

#include "report/motion.h"
#include "report/query.h"

#define NO_NAME "(no name)"

enum {
	RANK_MANAGED = 1,
	RANK_ACTIVE,
	RANK_MAIN,
	RANK_OWNER,
	RANK_DEADLOCKED,
};

/* Sorting these brings the members of a group or family together, in their first order. */
struct keyed {
	uint64_t key;
	size_t index;
};

typedef VEC(struct keyed) keyed_vec;

static int compare_numbers(uint64_t left, uint64_t right)
{
	return (left > right) - (left < right);
}

static int keyed_compare(const void *a, const void *b)
{
	const struct keyed *left = a, *right = b;

	return compare_numbers(left->key, right->key) ?: compare_numbers(left->index, right->index);
}

static void keyed_sort(keyed_vec *list)
{
	if (list->count)
		qsort(list->items, list->count, sizeof(struct keyed), keyed_compare);
}

static uint64_t hash_member(uint64_t hash, const json_t *object, const char *key)
{
	const json_t *member = json_object_get(object, key);
	json_int_t number = json_integer_value(member);

	if (json_is_string(member))
		return XXH64(json_string_value(member), json_string_length(member), hash);
	return XXH64(&number, sizeof(number), hash);
}

/* Frames on one source line read the same, whatever their addresses and however compiled. */
static const char *frame_position_key(const json_t *frame)
{
	if (!json_object_get(frame, "name"))
		return "address";
	if (json_object_get(frame, "line") || member_is_true(frame, "native_method"))
		return "line";
	return json_object_get(frame, "bytecode_index") ? "bytecode_index" : "address";
}

static uint64_t hash_frame(uint64_t hash, const json_t *frame)
{
	const json_t *repeat = json_object_get(frame, "repeat");

	hash = hash_member(hash, frame, "name");
	hash = hash_member(hash, frame, frame_position_key(frame));
	/* In a private report, all interpreted frames have much the same address. */
	if (!json_object_get(frame, "name"))
		hash = hash_member(hash, frame, "bytecode_index");
	return repeat ? hash_member(hash_member(hash, repeat, "count"), repeat, "frames") : hash;
}

static uint64_t hash_stack(const json_t *thread)
{
	const json_t *frames = json_object_get(thread, "frames"), *frame;
	uint64_t hash = hash_member(0, json_object_get(thread, "incomplete"), "code");
	size_t i;

	json_array_foreach(frames, i, frame)
		hash = hash_frame(hash, frame);
	return hash;
}

static uint64_t hash_ties(uint64_t hash, const json_t *thread)
{
	const json_t *waits_for = json_object_get(thread, "waits_for");
	const json_t *owner = json_object_get(waits_for, "owner");

	hash = hash_member(hash_member(hash, waits_for, "kind"), waits_for, "address");
	hash = hash_member(hash_member(hash, waits_for, "class"), owner, "tid");
	return json_object_get(thread, "virtual_thread") ? hash_member(hash, thread, "tid") : hash;
}

static uint64_t hash_status(uint64_t hash, const json_t *report, const json_t *thread)
{
	enum motion motion = thread_motion(report, thread);

	hash = hash_member(hash_member(hash, thread, "state"), thread, "runtime_state");
	return XXH64(&motion, sizeof(motion), hash_member(hash, thread, "syscall"));
}

/* Tids, sorted, each as often as it was listed. */
struct lock_roles {
	keyed_vec owners;
	keyed_vec deadlocked;
};

static void lock_roles_init(const json_t *report, struct lock_roles *ret)
{
	const json_t *threads = json_object_get(report, "threads"), *thread;
	const json_t *cycles = report_deadlocks(report), *cycle, *member;
	uint64_t tid;
	size_t i, j;

	json_array_foreach(threads, i, thread)
		if (member_count(json_object_get(json_object_get(thread, "waits_for"), "owner"),
				 "tid", &tid))
			vec_push(&ret->owners, (struct keyed){ tid, i });
	json_array_foreach(cycles, i, cycle)
		json_array_foreach(cycle, j, member)
			vec_push(&ret->deadlocked, (struct keyed){ json_integer_value(member), i });
	keyed_sort(&ret->owners);
	keyed_sort(&ret->deadlocked);
}

static void lock_roles_deinit(struct lock_roles *roles)
{
	vec_deinit(&roles->owners);
	vec_deinit(&roles->deadlocked);
}

static size_t tids_count(const keyed_vec *tids, const json_t *thread)
{
	size_t count = 0;
	uint64_t tid;

	if (!member_count(thread, "tid", &tid))
		return 0;

	const struct keyed *last = vec_floor(tids, key, tid);
	for (size_t at = last ? last - tids->items + 1 : 0; at && tids->items[at - 1].key == tid;
	     at--)
		count++;
	return count;
}

static uint64_t thread_key(const json_t *report, const struct lock_roles *roles,
			   const json_t *thread)
{
	uint64_t hash = hash_ties(hash_stack(thread), thread);

	if (tids_count(&roles->owners, thread))
		hash = hash_member(hash, thread, "tid");
	return report_is_snapshot(report) ? hash_status(hash, report, thread) : hash;
}

static unsigned thread_rank(const json_t *report, const struct lock_roles *roles,
			    const json_t *thread)
{
	enum motion motion = thread_motion(report, thread);

	if (tids_count(&roles->deadlocked, thread))
		return RANK_DEADLOCKED;
	if (tids_count(&roles->owners, thread))
		return RANK_OWNER;
	if (member_is_true(thread, "main"))
		return RANK_MAIN;
	if (motion == MOTION_BUSY || motion == MOTION_MOVED)
		return RANK_ACTIVE;
	return frames_have_managed(json_object_get(thread, "frames")) ? RANK_MANAGED : 0;
}

static int group_compare(const void *a, const void *b)
{
	const struct thread_group *left = a, *right = b;

	return compare_numbers(right->rank, left->rank) ?:
		       compare_numbers(right->threads.count, left->threads.count) ?:
		       compare_numbers(left->first_index, right->first_index);
}

void thread_groups_find(const json_t *report, const json_t *except, thread_group_vec *groups)
{
	const json_t *threads = json_object_get(report, "threads"), *thread;
	cleanup(lock_roles_deinit) struct lock_roles roles = { 0 };
	keyed_vec list = { 0 };
	size_t i;

	lock_roles_init(report, &roles);
	json_array_foreach(threads, i, thread)
		if (thread != except)
			vec_push(&list, (struct keyed){ thread_key(report, &roles, thread), i });
	keyed_sort(&list);

	for (i = 0; i < list.count;) {
		const struct keyed *first = &list.items[i];
		struct thread_group group = {
			.first_index = first->index,
			.waiters = tids_count(&roles.owners, json_array_get(threads, first->index)),
		};

		for (; i < list.count && list.items[i].key == first->key; i++) {
			thread = json_array_get(threads, list.items[i].index);
			vec_push(&group.threads, thread);

			unsigned rank = thread_rank(report, &roles, thread);
			group.rank = rank > group.rank ? rank : group.rank;
		}
		vec_push(groups, group);
	}
	vec_deinit(&list);
	if (groups->count)
		qsort(groups->items, groups->count, sizeof(struct thread_group), group_compare);
}

void thread_groups_deinit(thread_group_vec *groups)
{
	vec_foreach(group, groups)
		vec_deinit(&group->threads);
	vec_deinit(groups);
}

static const char *group_name_at(const struct thread_group *group, size_t index)
{
	return member_text(group->threads.items[index], "name", NO_NAME);
}

static uint64_t hash_without_numbers(const char *name)
{
	uint64_t hash = 0;

	while (*name) {
		size_t length = strcspn(name, "0123456789");

		hash = XXH64(name, length, hash);
		name += length + strspn(name + length, "0123456789");
	}
	return hash;
}

static char *family_label(const struct thread_group *group, const struct keyed *members,
			  size_t count)
{
	const char *first = group_name_at(group, members[0].index);
	size_t common = strlen(first) + 1;

	for (size_t i = 1; i < count; i++) {
		const char *name = group_name_at(group, members[i].index);
		size_t same = 0;

		while (same < common && name[same] == first[same])
			same++;
		common = same;
	}
	if (common > strlen(first))
		return xstrdup(first);
	while (common > 0 && isdigit((unsigned char)first[common - 1]))
		common--;
	return xasprintf("%.*s*", (int)common, first);
}

static int family_compare(const void *a, const void *b)
{
	const struct name_family *left = a, *right = b;

	return compare_numbers(right->count, left->count) ?: strcmp(left->label, right->label);
}

void name_families_find(const struct thread_group *group, name_family_vec *families)
{
	keyed_vec list = { 0 };

	for (size_t i = 0; i < group->threads.count; i++)
		vec_push(&list, (struct keyed){ hash_without_numbers(group_name_at(group, i)), i });
	keyed_sort(&list);

	for (size_t start = 0, end = 0; start < list.count; start = end) {
		while (end < list.count && list.items[end].key == list.items[start].key)
			end++;
		vec_push(families, (struct name_family){
					   family_label(group, list.items + start, end - start),
					   end - start,
				   });
	}
	vec_deinit(&list);
	if (families->count)
		qsort(families->items, families->count, sizeof(struct name_family), family_compare);
}

void name_families_deinit(name_family_vec *families)
{
	vec_foreach(family, families)
		free(family->label);
	vec_deinit(families);
}
