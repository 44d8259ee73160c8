#include "compose/locks.h"

#include "base/json.h"

#define NOBODY SIZE_MAX

/* One for each thread of the report. */
struct party {
	json_t *json;
	const struct rec_thread *thread; /* NULL if only its registers are known */
	uint64_t record;
	struct runtime_wait wait;
	size_t owner;	  /* an index, or NOBODY */
	size_t walked_by; /* 1 + the index from which the search for cycles first came here */
};

typedef VEC(struct party) party_list;

static void wait_deinit(struct runtime_wait *wait)
{
	free(wait->class_name);
	free(wait->owner_name);
}

static void party_list_deinit(party_list *parties)
{
	vec_foreach(party, parties)
		wait_deinit(&party->wait);
	vec_deinit(parties);
}

static size_t parties_find(const party_list *parties, uint64_t record)
{
	for (size_t i = 0; record && i < parties->count; i++)
		if (parties->items[i].record == record)
			return i;
	return NOBODY;
}

/* Returns how many threads' waits could not be read. */
static size_t parties_read(const struct scene *scene, json_t *threads, party_list *parties)
{
	struct runtime *runtime = scene->runtime;
	size_t unread = 0, i;
	json_t *json;

	json_array_foreach(threads, i, json) {
		const struct captured_thread *thread = capture_find_thread(
			scene->input->capture, json_integer_value(json_object_get(json, "tid")));
		struct party party = { .json = json, .thread = thread ? &thread->record : NULL };

		json_get_hex(json, "runtime_record", &party.record);
		if (thread &&
		    !runtime->ops->find_wait(runtime, party.thread, scene->memory, &party.wait)) {
			party.wait.kind = NULL;
			unread++;
		}
		vec_push(parties, party);
	}
	vec_foreach(party, parties)
		party->owner = party->wait.kind ? parties_find(parties, party->wait.owner) : NOBODY;
	return unread;
}

static void describe_wait(const party_list *parties, const struct party *party)
{
	json_t *json = json_ensure_object(party->json, "waits_for");

	json_set_text(json, "kind", party->wait.kind);
	json_set_text(json, "class", party->wait.class_name);
	if (party->wait.address)
		json_set_hex(json, "address", party->wait.address);
	if (party->owner != NOBODY) {
		const json_t *holder = parties->items[party->owner].json;
		json_t *owner = json_ensure_object(json, "owner");

		json_object_set(owner, "tid", json_object_get(holder, "tid"));
		json_set_text(owner, "name", json_get_text(holder, "name"));
	} else if (party->wait.owner_name) {
		json_set_text(json_ensure_object(json, "owner"), "name", party->wait.owner_name);
	}
}

enum check {
	CHECK_HOLDS,
	CHECK_FAILS,
	CHECK_UNREADABLE,
};

/* Threads that go on running are read one by one, so their cycle counts only if it lasts. */
static enum check party_check(const struct scene *scene, const struct party *party)
{
	const struct compose_input *input = scene->input;
	enum death_trigger trigger = input->capture->death.trigger;
	cleanup(wait_deinit) struct runtime_wait now = { 0 };

	if (input->core || trigger == DEATH_KILLED || trigger == DEATH_SIGNAL)
		return CHECK_HOLDS;
	if (!input->live ||
	    !scene->runtime->ops->find_wait(scene->runtime, party->thread, input->live, &now))
		return CHECK_UNREADABLE;
	return now.kind && now.owner == party->wait.owner && now.address == party->wait.address
		       ? CHECK_HOLDS
		       : CHECK_FAILS;
}

static void describe_cycle(const struct scene *scene, const party_list *parties, size_t first,
			   json_t *locks)
{
	cleanup(json_decrefp) json_t *cycle = json_array();
	bool is_confirmed = true;
	size_t at = first;

	do {
		enum check check = party_check(scene, &parties->items[at]);

		if (check == CHECK_FAILS)
			return;
		is_confirmed &= check == CHECK_HOLDS;
		json_array_append(cycle, json_object_get(parties->items[at].json, "tid"));
		at = parties->items[at].owner;
	} while (at != first);
	json_array_append(json_ensure_array(locks, "deadlocks"), cycle);
	if (!is_confirmed)
		json_object_set_new(locks, "unconfirmed", json_true());
}

static void describe_cycles(const struct scene *scene, party_list *parties, json_t *locks)
{
	for (size_t start = 0; start < parties->count; start++) {
		size_t at = start;

		for (; at != NOBODY && !parties->items[at].walked_by; at = parties->items[at].owner)
			parties->items[at].walked_by = start + 1;
		if (at != NOBODY && parties->items[at].walked_by == start + 1)
			describe_cycle(scene, parties, at, locks);
	}
}

void compose_locks(const struct scene *scene, json_t *threads, json_t *report)
{
	cleanup(party_list_deinit) party_list parties = { 0 };
	json_t *locks = json_ensure_object(report, "locks");

	if (!scene->runtime || !scene->runtime->ops->find_wait) {
		json_object_set_new(locks, "analysed", json_false());
		json_set_text(locks, "reason", "jitscope cannot read this kind of process's locks");
		return;
	}

	size_t unread = parties_read(scene, threads, &parties);
	json_object_set_new(locks, "analysed", json_boolean(!unread));
	if (unread)
		json_object_set_new(
			locks, "reason",
			json_sprintf("what %zu of the threads wait for could not be read", unread));
	vec_foreach(party, &parties)
		if (party->wait.kind)
			describe_wait(&parties, party);
	describe_cycles(scene, &parties, locks);
}
