#include "compose/cause.h"

#include "base/json.h"
#include "compose/signal.h"
#include "report/query.h"
#include "target/abort_message.h"

static void crash_set_thread(struct scene *scene, const struct captured_thread *thread,
			     const __u64 *regs, struct crash *crash)
{
	crash->has_thread = true;
	crash->thread = thread->record;
	if (memcmp(regs, thread->record.regs, sizeof(thread->record.regs)) != 0)
		crash->thread.syscall = -1;
	memcpy(crash->thread.regs, regs, sizeof(crash->thread.regs));
	walk_deinit(&crash->walk);
	scene_walk(scene, thread, regs, &crash->walk);
}

/* A handler ended the process, and the copy of the thread at its fault was skipped or lost. */
static void crash_set_registers(struct scene *scene, const struct rec_death *death,
				struct crash *crash)
{
	cleanup(pieces_freep) struct pieces *nothing = pieces_new();
	struct captured_thread thread = { .stack = nothing };

	thread.record.head =
		(struct rec_head){ .tid = death->crashed_tid, .time_ns = death->signal.time_ns };
	crash_set_thread(scene, &thread, death->signal.regs, crash);
	crash->walk.stop_code = "stack-not-captured";
	snprintf(crash->walk.stop_message, sizeof(crash->walk.stop_message),
		 "the thread ended before its stack was copied; only its registers are known");
}

/*
 * A signal that was sent can interrupt a system call. To restart it after the handler, the kernel
 * steps back onto the call's instruction, later than BPF sees the registers.
 */
static bool frame_is_at_signal(const struct frame *frame, const struct signal_event *signal)
{
	uint64_t back = signal->regs[DWARF_IP] - frame->ip;

	return frame->sp == signal->regs[DWARF_SP] &&
	       (!back || (signal->code <= 0 && back == SYSCALL_INSTRUCTION_SIZE));
}

/*
 * Whether the walk passes the point of the fault, so that its handler is still running. A runtime's
 * handler may leave the signal frame, and make the faulting instruction look like a call.
 */
static bool walk_is_handling(const struct scene *scene, const struct walk *walk,
			     const struct signal_event *fault)
{
	vec_foreach(frame, &walk->frames)
		if (fault->time_ns && (frame->interrupted || scene->runtime) &&
		    frame_is_at_signal(frame, fault))
			return true;
	return false;
}

/* A handler that leaves by longjmp() keeps its signal blocked, and so looks hung to BPF. */
static bool thread_has_recovered(const struct scene *scene, const struct captured_thread *thread,
				 const struct signal_event *fault)
{
	cleanup(walk_deinit) struct walk walk = { 0 };

	scene_walk(scene, thread, thread->record.regs, &walk);
	return !walk.stop_code && !walk.has_hole && !walk_is_handling(scene, &walk, fault);
}

/* Sets the crashed thread, and returns the signal that began the death. */
static const struct signal_event *crash_find_signal(struct scene *scene, struct crash *crash)
{
	struct capture *capture = scene->input->capture;
	const struct rec_death *death = &capture->death;
	const struct signal_event *signal = &death->signal;
	const struct captured_thread *thread = capture_find_thread(capture, death->crashed_tid);

	if (death->trigger == DEATH_KILLED || death->trigger == DEATH_SNAPSHOT)
		return signal;
	if (thread && death->trigger == DEATH_HANDLER_HUNG)
		crash->has_recovered = thread_has_recovered(scene, thread, signal);
	if (thread) {
		crash_set_thread(scene, thread,
				 signal->time_ns ? signal->regs : thread->record.regs, crash);
		if (walk_is_handling(scene, &crash->walk, &death->handled)) {
			signal = &death->handled;
			crash_set_thread(scene, thread, signal->regs, crash);
		}
	}

	const struct suspect *suspect =
		signal->time_ns ? capture_find_suspect(capture, death->crashed_tid, signal->time_ns)
				: NULL;
	if (suspect)
		crash_set_thread(scene, suspect->thread, signal->regs, crash);
	else if (!thread && signal->time_ns)
		crash_set_registers(scene, death, crash);
	return signal;
}

/* The index of the walked frame that is at the exception's throw, or the count if none is. */
static size_t walk_find_throw(const struct walk *walk, const struct frame *thrown)
{
	size_t at = 0;

	while (at < walk->frames.count &&
	       (walk->frames.items[at].gap || frame_address(&walk->frames.items[at]) != thrown->ip))
		at++;
	return at;
}

/* Starts the stack at the throw. Takes over `trace`. */
static void walk_start_at_throw(struct walk *walk, frame_list *trace)
{
	size_t at = walk_find_throw(walk, &trace->items[0]);

	if (at < walk->frames.count) {
		trace->count = 0;
	} else {
		at = 0;
		vec_push(trace, (struct frame){ .gap = "the frames above are the exception's own "
						       "trace, which omits native frames" });
	}
	for (; at < walk->frames.count; at++)
		vec_push(trace, walk->frames.items[at]);
	vec_deinit(&walk->frames);
	walk->frames = *trace;
	*trace = (frame_list){ 0 };
}

static void crash_ask_runtime(struct scene *scene, struct crash *crash)
{
	struct capture *capture = scene->input->capture;
	const struct captured_thread *last =
		capture_find_thread(capture, capture->death.crashed_tid);
	cleanup(walk_deinit) struct walk last_walk = { 0 };
	struct runtime_verdict verdict = { .cause = crash->cause,
					   .thread = crash->has_thread ? &crash->thread : NULL,
					   .frames = &crash->walk.frames,
					   .last_frames = &crash->walk.frames };

	if (last &&
	    memcmp(last->record.regs, crash->thread.regs, sizeof(crash->thread.regs)) != 0) {
		scene_walk(scene, last, last->record.regs, &last_walk);
		verdict.last_frames = &last_walk.frames;
	}
	scene->runtime->ops->explain(scene->runtime, &capture->death, &verdict);

	const struct suspect *suspect =
		capture_find_suspect(capture, capture->death.crashed_tid, 0);
	if (verdict.at_suspect && suspect) {
		crash->time_ns = suspect->fault.signal.time_ns;
		crash_set_thread(scene, suspect->thread, suspect->fault.signal.regs, crash);
	} else if (verdict.trace.count && crash->has_thread &&
		   target_is_code(scene->target, verdict.trace.items[0].ip)) {
		walk_start_at_throw(&crash->walk, &verdict.trace);
	}
	vec_deinit(&verdict.trace);
}

static void crash_read_abort_message(struct scene *scene, json_t *cause)
{
	if (!member_equals(cause, "kind", "abort") || json_object_get(cause, "sender"))
		return;

	cleanup(freep) char *message = abort_message_read(scene->target, scene->memory);
	if (message) {
		json_set_text(cause, "kind", "assertion");
		json_set_text(cause, "message", message);
	}
}

void crash_init(struct scene *scene, struct crash *ret)
{
	*ret = (struct crash){ 0 };
	if (scene->input->core)
		scene->input->core->find_first_fault(scene->input->core, scene);

	const struct signal_event *signal = crash_find_signal(scene, ret);
	ret->time_ns = signal->time_ns ?: scene->input->capture->death.verdict_ns;
	if (scene->input->capture->death.trigger == DEATH_SNAPSHOT) {
		ret->cause = signal_snapshot_cause(signal);
		return;
	}
	ret->cause = signal_cause(signal, ret->has_thread ? &ret->thread : NULL);
	if (scene->runtime)
		crash_ask_runtime(scene, ret);
	crash_read_abort_message(scene, ret->cause);
}

void crash_deinit(struct crash *crash)
{
	json_decref(crash->cause);
	walk_deinit(&crash->walk);
}
