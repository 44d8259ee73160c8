#include "runtime/hotspot/frozen.h"

#include "runtime/hotspot/heap.h"
#include "runtime/hotspot/unwind.h"

#define CHUNKS_MAX 4096
#define FRAMES_MAX 65536
#define INTERPRETED_LOCALS (-56)
#define UNCOLOURED_MASK ((1ULL << 42) - 1) /* ZGC may colour the bits above */

/* In a chunk, a frame's pointers into the stack are counts of words. */
struct chunk_walk {
	const struct jvm_view *view;
	struct peek peek;
	uint64_t sp, end;
	uint64_t own_sp; /* of a compiled frame, before a call of the interpreter extended it */
};

static uint64_t continuation_find(const struct jvm_view *view, uint64_t record, uint64_t on_stack)
{
	uint64_t thread = thread_read_object(view->jvm, view->memory, record);
	struct peek peek = { view->memory, !thread };
	uint64_t own =
		heap_reference(view->jvm, &peek, thread + view->jvm->fields.thread.continuation);

	return (own ^ on_stack) & UNCOLOURED_MASK ? 0 : own;
}

static uint64_t peek_relative(struct peek *peek, uint64_t base, int slot)
{
	return base + WORD_SIZE * peek_u64(peek, base + slot);
}

static bool chunk_step_interpreted(struct chunk_walk *walk, struct frame *frame)
{
	const struct jvm *jvm = walk->view->jvm;
	struct peek *peek = &walk->peek;
	uint64_t bp = peek_relative(peek, walk->sp - 2 * WORD_SIZE, 0);
	struct method method;

	frame->detail.method = peek_u64(peek, bp + INTERPRETED_METHOD);
	walk->sp = bp + 2 * WORD_SIZE;
	walk->own_sp = peek_relative(peek, bp, INTERPRETED_SENDER_SP);
	if (peek_relative(peek, bp, INTERPRETED_LOCALS) + WORD_SIZE >= walk->end)
		walk->sp = walk->end;
	return method_read(jvm, walk->view->metadata, frame->detail.method, &method) &&
	       interpreter_position_index(jvm, &method,
					  peek_u64(peek, bp + interpreted_position_slot(jvm)),
					  &frame->detail.position);
}

static bool chunk_step_compiled(struct chunk_walk *walk, struct frame *frame)
{
	const struct jvm *jvm = walk->view->jvm;
	struct memory *metadata = walk->view->metadata;
	struct blob blob;

	if (!blob_find(jvm, metadata, frame->ip, &blob) || blob.frame_bytes <= 0)
		return false;
	if (blob.method && blob_deoptimizes_at(jvm, metadata, &blob, frame->ip))
		frame->detail.position = peek_u64(
			&walk->peek, blob_original_slot(jvm, metadata, &blob, walk->own_sp));
	walk->sp = walk->own_sp += blob.frame_bytes;
	return address_is_return(walk->view, frame->ip);
}

static bool chunk_read_frames(const struct jvm_view *view, uint64_t chunk, frame_list *frames)
{
	const struct java_fields *fields = &view->jvm->fields;
	struct chunk_walk walk = { .view = view, .peek = { view->memory, false } };
	uint64_t start = chunk + fields->chunk.stack;
	uint64_t words =
		fields->chunk.bottom
			? peek_u32(&walk.peek, chunk + fields->chunk.bottom)
			: peek_u32(&walk.peek, chunk + fields->chunk.size) -
				  peek_u32(&walk.peek, chunk + fields->chunk.argument_words);

	walk.sp = walk.own_sp =
		start + WORD_SIZE * (uint64_t)peek_u32(&walk.peek, chunk + fields->chunk.sp);
	walk.end = start + WORD_SIZE * words;
	while (walk.sp < walk.end) {
		struct frame frame = { .ip = peek_u64(&walk.peek, walk.sp - WORD_SIZE),
				       .sp = walk.sp };
		bool found = code_is_interpreter(view->jvm, frame.ip)
				     ? chunk_step_interpreted(&walk, &frame)
				     : chunk_step_compiled(&walk, &frame);

		if (!found || walk.peek.failed || walk.sp <= frame.sp ||
		    frames->count >= FRAMES_MAX)
			return false;
		vec_push(frames, frame);
	}
	return !walk.peek.failed;
}

bool frozen_read_frames(const struct jvm_view *view, uint64_t record, uint64_t on_stack,
			frame_list *frames)
{
	const struct jvm *jvm = view->jvm;
	uint64_t continuation = continuation_find(view, record, on_stack);
	size_t first = frames->count;
	struct peek peek = { view->memory, !continuation || !jvm->fields.chunk.sp };
	uint64_t chunk = heap_reference(jvm, &peek, continuation + jvm->fields.continuation_tail);

	for (unsigned i = 0; chunk && i < CHUNKS_MAX; i++) {
		if (!chunk_read_frames(view, chunk, frames))
			return false;
		chunk = heap_reference(jvm, &peek, chunk + jvm->fields.chunk.parent);
	}
	/* A barrier stands for one frame at least. */
	return !peek.failed && !chunk && frames->count > first;
}
