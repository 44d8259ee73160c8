/*
 * Hashes what a bug keeps from one build to the next: the kind of death and the names of the
 * innermost functions. Any change to what is hashed needs a new number before the colon.
 */
#include "report/fingerprint.h"

#include <inttypes.h>
#include <string.h>
#include <xxhash.h>

#include "base/vec.h"
#include "report/culprit.h"
#include "report/query.h"

enum {
	NAMES_MAX = 5,
	KEYS_MAX = 12, /* with unnamed frames, which may be plumbing that cannot be told as such */
	/* A function drives an overflow if it recurs this often and is not rare beside the rest. */
	RECURRENCES_MIN = 4,
	RARITY_MAX = 128,
};

#define DIGITS "0123456789"
#define HEX_DIGITS DIGITS "abcdef"
#define WORD HEX_DIGITS "ghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

static const char *const clone_suffixes[] = {
	" [clone ",   ".isra.", ".part.",      ".constprop.", ".cold",
	".lto_priv.", ".llvm.", ".localalias", "@",
};

/* The serial numbers that compilers give to lambdas, iterators, local functions and proxies. */
static const struct {
	const char *marker;
	const char *digits;
} serials[] = {
	/* mcs, which counts in hexadecimal */
	{ ">m__", DIGITS "ABCDEF" },
	{ "__AnonStorey", DIGITS "ABCDEF" },
	{ "__Iterator", DIGITS "ABCDEF" },
	{ "__async", DIGITS "ABCDEF" },
	/* Roslyn */
	{ ">b__", DIGITS "_" },
	{ ">d__", DIGITS },
	{ "__DisplayClass", DIGITS "_" },
	{ "|", DIGITS "_" },
	/* a JVM's hidden and anonymous classes, and its proxies */
	{ "/0x", HEX_DIGITS },
	{ "+0x", HEX_DIGITS },
	{ "/", DIGITS },
	{ "jdk.proxy", DIGITS },
	{ "$Proxy", DIGITS },
	/* Java's class generators */
	{ "CGLIB$$", HEX_DIGITS },
	{ "$ByteBuddy$", WORD },
	{ "$HibernateProxy$", WORD },
	{ "$MockitoMock$", WORD },
	/* GCC; Clang and javac */
	{ ")#", DIGITS },
	{ "$", DIGITS "_" },
};

static uint64_t hash_text(uint64_t hash, const char *text)
{
	return XXH64(text, strlen(text) + 1, hash);
}

static uint64_t hash_number(uint64_t hash, uint64_t number)
{
	return XXH64(&number, sizeof(number), hash);
}

static void drop_serials(char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(serials); i++) {
		for (char *at = name; (at = strstr(at, serials[i].marker));) {
			at += strlen(serials[i].marker);

			const char *rest = at + strspn(at, serials[i].digits);
			if (rest != at)
				memmove(at, rest, strlen(rest) + 1);
		}
	}
}

static void drop_clone_suffixes(char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(clone_suffixes); i++) {
		char *suffix = strstr(name, clone_suffixes[i]);

		if (suffix)
			*suffix = '\0';
	}
}

static const char *frame_home(const json_t *frame)
{
	return member_text(frame, "assembly", member_text(frame, "module", ""));
}

static uint64_t frame_key(const json_t *frame)
{
	bool native = member_equals(frame, "kind", "native");

	if (!member_text(frame, "name", NULL))
		return hash_text(hash_text(0, frame_home(frame)),
				 member_text(frame, native ? "module_offset" : "token", ""));

	cleanup(freep) char *name = xstrdup(member_text(frame, "name", ""));
	if (native)
		drop_clone_suffixes(name);
	drop_serials(name);
	return hash_text(0, name);
}

/* The role of the frames that are hashed. */
static enum frame_role frames_role(const json_t *frames)
{
	const json_t *culprit = json_array_get(frames, frames_find_culprit(frames));

	return culprit ? frame_role(culprit) : ROLE_PROGRAM;
}

/* Inlined native calls are known only with debug files; a JIT's vary from run to run. */
static bool frame_counts(const json_t *frame, enum frame_role role)
{
	return (member_equals(frame, "kind", "managed") || !member_is_true(frame, "inlined")) &&
	       frame_role(frame) == role;
}

/* Below the outermost managed frame, or below main(), there is only start-up code. */
static size_t frames_find_end(const json_t *frames, size_t start)
{
	size_t count = json_array_size(frames), end = count;

	for (size_t i = start; i < count; i++) {
		const json_t *frame = json_array_get(frames, i);

		if (member_equals(frame, "kind", "managed") && frame_role(frame) != ROLE_PLUMBING)
			end = i + 1;
		else if (member_equals(frame, "name", "main") && end == count)
			return i + 1;
	}
	return end;
}

/* An offset changes with each build, so it is left out where a name has already placed the bug. */
static bool offset_is_needless(const json_t *frame, const json_t *last_named)
{
	return last_named && (member_equals(last_named, "kind", "managed") ||
			      strcmp(frame_home(last_named), frame_home(frame)) == 0);
}

static bool keys_contain(const uint64_t *keys, size_t count, uint64_t key)
{
	for (size_t i = 0; i < count; i++)
		if (keys[i] == key)
			return true;
	return false;
}

/* Hashes each of the innermost functions once, so that the depth of a recursion does not count. */
static bool hash_innermost(const json_t *frames, uint64_t *hash)
{
	size_t start = frames_find_culprit(frames), end = frames_find_end(frames, start);
	enum frame_role role = frames_role(frames);
	size_t count = 0, names = 0;
	const json_t *last_named = NULL;
	uint64_t keys[KEYS_MAX];

	for (size_t i = start; i < end && count < KEYS_MAX && names < NAMES_MAX; i++) {
		const json_t *frame = json_array_get(frames, i);
		bool named = member_text(frame, "name", NULL);

		if (!frame_counts(frame, role) || (!named && offset_is_needless(frame, last_named)))
			continue;

		uint64_t key = frame_key(frame);
		if (keys_contain(keys, count, key))
			continue;
		keys[count++] = key;
		*hash = hash_number(*hash, key);
		if (named) {
			last_named = frame;
			names++;
		}
	}
	/* Every program has a main. */
	if (count == 1 && last_named)
		*hash = hash_text(*hash, frame_home(last_named));
	return count > 0;
}

struct tally {
	uint64_t key;
	uint64_t count;
};

typedef VEC(struct tally) tally_vec;

static int tally_compare(const void *a, const void *b)
{
	const struct tally *left = a, *right = b;

	return (left->key > right->key) - (left->key < right->key);
}

/* One entry for each frame that counts, with the number of times that it stands for. */
static void tally_frames(const json_t *frames, tally_vec *tallies)
{
	enum frame_role role = frames_role(frames);
	uint64_t cycle_left = 0, repeats = 1;
	const json_t *frame;
	size_t i;

	json_array_foreach(frames, i, frame) {
		const json_t *repeat = json_object_get(frame, "repeat");

		if (member_count(repeat, "count", &repeats))
			member_count(repeat, "frames", &cycle_left);
		if (frame_counts(frame, role))
			vec_push(tallies,
				 (struct tally){ frame_key(frame), cycle_left ? repeats : 1 });
		if (cycle_left)
			cycle_left--;
	}
}

/* Sorts by key and sums the entries of each; returns the greatest sum. */
static uint64_t tallies_merge(tally_vec *tallies)
{
	uint64_t most = 0;
	size_t kept = 0;

	if (tallies->count)
		qsort(tallies->items, tallies->count, sizeof(struct tally), tally_compare);
	vec_foreach(tally, tallies) {
		if (kept && tallies->items[kept - 1].key == tally->key)
			tallies->items[kept - 1].count += tally->count;
		else
			tallies->items[kept++] = *tally;
		if (tallies->items[kept - 1].count > most)
			most = tallies->items[kept - 1].count;
	}
	tallies->count = kept;
	return most;
}

/* Hashes the set of recurring functions, which is the same wherever in the cycle the stack ends. */
static bool hash_recursion(const json_t *frames, uint64_t *hash)
{
	tally_vec tallies = { 0 };

	tally_frames(frames, &tallies);
	uint64_t most = tallies_merge(&tallies);
	vec_foreach(tally, &tallies)
		if (tally->count >= RECURRENCES_MIN && tally->count >= most / RARITY_MAX)
			*hash = hash_number(*hash, tally->key);
	vec_deinit(&tallies);
	return most >= RECURRENCES_MIN;
}

static uint64_t hash_cause(const json_t *cause)
{
	const json_t *inners = json_object_get(cause, "inner"), *inner;
	uint64_t hash = hash_text(0, member_text(cause, "kind", ""));
	size_t i;

	/* For the other kinds the signal only tells how the runtime chose to end. */
	if (member_equals(cause, "kind", "fault") || member_equals(cause, "kind", "killed") ||
	    member_equals(cause, "kind", "snapshot"))
		hash = hash_text(hash, member_text(cause, "signal", ""));
	hash = hash_text(hash, member_text(cause, "exception_type", ""));
	json_array_foreach(inners, i, inner)
		hash = hash_text(hash, member_text(inner, "exception_type", ""));
	return hash;
}

/* Hashes where the threads of the first cycle wait, in whichever order it lists them. */
static bool hash_deadlock(const json_t *report, uint64_t *hash)
{
	const json_t *cycle = json_array_get(report_deadlocks(report), 0), *tid;
	uint64_t sum = 0;
	size_t i;

	json_array_foreach(cycle, i, tid) {
		uint64_t one = 0;

		hash_innermost(json_object_get(report_find_thread(report, tid), "frames"), &one);
		sum += one;
	}
	if (sum)
		*hash = hash_number(*hash, sum);
	return sum != 0;
}

static bool hash_stack(const json_t *report, uint64_t *hash)
{
	const json_t *frames = json_object_get(report_lead_thread(report), "frames");
	bool overflow = member_equals(json_object_get(report, "cause"), "kind", "stack-overflow");

	if (report_is_snapshot(report))
		return hash_deadlock(report, hash);
	return (overflow && hash_recursion(frames, hash)) || hash_innermost(frames, hash);
}

void report_add_fingerprint(json_t *report)
{
	uint64_t hash = hash_cause(json_object_get(report, "cause"));

	if (report_is_kill(report) || !hash_stack(report, &hash))
		hash = hash_text(hash, report_service(report) ?: "");
	json_object_set_new(report, "fingerprint", json_sprintf("1:%016" PRIx64, hash));
}
