#include "runtime/mono/threads.h"

#include "base/json.h"
#include "base/strbuf.h"
#include "runtime/mono/layout.h"
#include "runtime/mono/unwind.h"

#define LMF_CHAIN_MAX 4096

static int thread_compare(const void *left, const void *right)
{
	const struct mono_thread *a = left, *b = right;

	return (a->stack_low > b->stack_low) - (a->stack_low < b->stack_low);
}

static void threads_add(struct mono_threads *threads, uint64_t object)
{
	struct peek peek = { threads->memory, false };
	struct mono_thread thread = { .object = object };

	thread.info = peek_u64(&peek, object + threads->layout->info);
	if (thread.info) {
		thread.stack_low = peek_u64(&peek, thread.info + THREAD_INFO_STACK_LOW);
		thread.stack_high = peek_u64(&peek, thread.info + THREAD_INFO_STACK_HIGH);
	}
	if (peek.failed)
		threads->incomplete = true;
	else if (thread.info)
		vec_push(&threads->list, thread);
}

void mono_threads_init(const struct runtime *runtime, struct memory *memory,
		       struct mono_threads *ret)
{
	const struct mono_build *build = (const struct mono_build *)runtime->build;
	struct peek peek = { memory, false };
	uint64_t table = peek_u64(&peek, runtime->base + build->thread_table);
	uint64_t slots = table ? peek_u32(&peek, table + HASH_SIZE) : 0;
	uint64_t values = table ? peek_u64(&peek, table + HASH_VALUES) : 0;

	*ret = (struct mono_threads){ .layout = &build->thread, .memory = memory };
	for (uint64_t i = 0; i < slots && i < THREAD_SLOTS_MAX && !peek.failed; i++) {
		uint64_t object = peek_u64(&peek, values + 8 * i);

		if (object)
			threads_add(ret, object);
	}
	ret->incomplete |= peek.failed || slots > THREAD_SLOTS_MAX;
	if (ret->list.count)
		qsort(ret->list.items, ret->list.count, sizeof(*ret->list.items), thread_compare);
}

void mono_threads_deinit(struct mono_threads *threads)
{
	vec_deinit(&threads->list);
}

/*
 * The stack pointer may be on an alternate stack, or past the end of an overflowed one, and then
 * the whole stack stands in for it. The main thread's range ends below the top of its stack.
 */
static const struct mono_thread *threads_match(const struct mono_threads *threads,
					       const struct rec_thread *thread)
{
	uint64_t sp = thread->regs[DWARF_SP];
	uint64_t top = thread->stack_start ? thread->stack_top - 1 : sp;
	uint64_t bottom = sp >= thread->stack_start && sp <= top ? sp : thread->stack_start;
	const struct mono_thread *found = vec_floor(&threads->list, stack_low, top);

	return found && bottom < found->stack_high ? found : NULL;
}

/* As System.Threading.ThreadState prints. */
static void describe_state(uint32_t state, json_t *json)
{
	static const char *const flags[] = {
		"StopRequested", "SuspendRequested", "Background",     "Unstarted", "Stopped",
		"WaitSleepJoin", "Suspended",	     "AbortRequested", "Aborted",
	};
	struct strbuf text = { 0 };

	if (state >> ARRAY_SIZE(flags))
		return;
	for (size_t i = 0; i < ARRAY_SIZE(flags); i++)
		if (state >> i & 1)
			strbuf_add(&text, "%s%s", text.length ? ", " : "", flags[i]);
	json_set_text(json, "runtime_state", state ? text.text : "Running");
}

void mono_threads_describe(const struct mono_threads *threads, const struct rec_thread *thread,
			   json_t *json)
{
	const struct mono_thread *found = threads_match(threads, thread);
	struct peek peek = { threads->memory, false };

	if (!found)
		return;
	json_object_set_new(json, "managed", json_true());
	json_set_hex(json, "runtime_record", found->info);
	json_set_hex(json, "runtime_object", found->object);

	uint32_t state = peek_u32(&peek, found->object + threads->layout->state);
	uint32_t id = peek_u32(&peek, found->object + threads->layout->managed_id);
	if (peek.failed)
		return;
	describe_state(state, json);
	json_set_int(json, "managed_id", id);

	cleanup(freep) char *name = peek_string(&peek, found->object + THREAD_NAME);
	json_set_text(json, "name", name);
}

/* The chain of "last managed frames" lies on the thread's stack, innermost first. */
bool mono_threads_find_call_out(const struct mono_threads *threads, const struct rec_thread *thread,
				struct memory *stack, uint64_t sp, struct regs *ret)
{
	const struct mono_thread *found = threads_match(threads, thread);
	struct peek peek = { threads->memory, !found };
	uint64_t jit_data = found ? peek_u64(&peek, found->info + THREAD_INFO_JIT_DATA) : 0;
	uint64_t frame = peek_u64(&peek, jit_data + JIT_DATA_LMF);

	peek.memory = stack;
	for (int i = 0; i < LMF_CHAIN_MAX && frame; i++) {
		uint64_t previous = peek_u64(&peek, frame + LMF_PREVIOUS);
		struct regs regs = { 0 };

		if (previous & LMF_IS_TRAMPOLINE) {
			mono_context_read(stack, peek_u64(&peek, frame + LMF_CONTEXT), &regs);
		} else if (!(previous & LMF_IS_EXTENDED)) {
			uint64_t caller_sp = peek_u64(&peek, frame + LMF_SP);

			regs_set(&regs, DWARF_SP, caller_sp);
			regs_set(&regs, DWARF_BP, peek_u64(&peek, frame + LMF_BP));
			regs_set(&regs, DWARF_IP, peek_u64(&peek, caller_sp - WORD_SIZE));
		}
		if (peek.failed)
			return false;
		if (regs.value[DWARF_SP] > sp) {
			*ret = regs;
			return true;
		}
		frame = previous & ~(uint64_t)LMF_FLAG_MASK;
	}
	return false;
}
