#include "runtime/coreclr/threads.h"

#include "base/json.h"
#include "runtime/coreclr/tables.h"

#define THREADS_MAX (1 << 18)

enum {
	STATE_BACKGROUND = 0x200,
	STATE_DEAD = 0x800,
	STATE_WAITING = 0x2000000,
};

static int thread_compare(const void *left, const void *right)
{
	const struct clr_thread *a = left, *b = right;

	return (a->os_id > b->os_id) - (a->os_id < b->os_id);
}

void clr_threads_init(const struct clr *clr, struct clr_threads *ret)
{
	const struct clr_layout *layout = &clr->build->layout;
	struct peek peek = { clr->memory, false };
	uint64_t store = peek_u64(&peek, clr->base + layout->thread_store);
	uint64_t link = store ? peek_u64(&peek, store + layout->store_first) : 0;

	*ret = (struct clr_threads){ 0 };
	for (int i = 0; link && i < THREADS_MAX; i++, link = peek_u64(&peek, link)) {
		uint64_t record = link - layout->thread_link;
		struct clr_thread thread = { peek_u32(&peek, record + layout->thread_os_id),
					     record };

		/* One that has ended stays listed until it is collected, and its id may be reused.
		 */
		if (thread.os_id && !(peek_u32(&peek, record + layout->thread_state) & STATE_DEAD))
			vec_push(&ret->list, thread);
	}
	ret->incomplete = peek.failed || link;
	if (ret->list.count)
		qsort(ret->list.items, ret->list.count, sizeof(*ret->list.items), thread_compare);
}

void clr_threads_deinit(struct clr_threads *threads)
{
	vec_deinit(&threads->list);
}

uint64_t clr_threads_find(const struct clr_threads *threads, const struct rec_thread *thread)
{
	uint32_t os_id = thread->ns_tid ?: thread->head.tid;
	const struct clr_thread *found = vec_floor(&threads->list, os_id, os_id);

	return found && found->os_id == os_id ? found->record : 0;
}

/* The state is as System.Threading.ThreadState prints. */
void clr_thread_describe(const struct clr *clr, uint64_t record, json_t *json)
{
	static const char *const states[2][2] = { { "Running", "WaitSleepJoin" },
						  { "Background", "Background, WaitSleepJoin" } };
	const struct clr_layout *layout = &clr->build->layout;
	struct peek peek = { clr->memory, false };
	uint32_t state = peek_u32(&peek, record + layout->thread_state);
	uint32_t id = peek_u32(&peek, record + layout->thread_id);

	json_object_set_new(json, "managed", json_true());
	json_set_hex(json, "runtime_record", record);
	if (peek.failed)
		return;
	json_set_int(json, "managed_id", id);
	json_set_text(json, "runtime_state",
		      states[!!(state & STATE_BACKGROUND)][!!(state & STATE_WAITING)]);

	uint64_t object = peek_u64(&peek, peek_u64(&peek, record + layout->thread_object));
	cleanup(freep) char *name =
		object ? clr_read_string(clr, object + THREAD_OBJECT_NAME) : NULL;
	json_set_text(json, "name", name);
}

uint64_t clr_thread_hijacked_return(const struct clr *clr, uint64_t record, uint64_t slot)
{
	const struct clr_layout *layout = &clr->build->layout;
	struct peek peek = { clr->memory, !record };

	if (!(peek_u32(&peek, record + layout->thread_state) & THREAD_IS_HIJACKED) ||
	    peek_u64(&peek, record + layout->thread_hijack + WORD_SIZE) != slot)
		return 0;
	return peek_u64(&peek, record + layout->thread_hijack);
}
