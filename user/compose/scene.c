#include "compose/scene.h"

#include "base/json.h"

bool scene_prepare_runtime(struct scene *scene)
{
	struct runtime *runtime = scene->runtime;

	if (!runtime)
		return true;
	runtime->sink = NULL;
	runtime->ops->begin_report(runtime, scene->target, scene->memory);
	return scene->input->code_is_known || runtime->ops->scan(runtime, scene->memory);
}

void scene_walk(const struct scene *scene, const struct captured_thread *thread, const __u64 *regs,
		struct walk *ret)
{
	/* Live memory has moved on since the thread was copied, so only files fill in. */
	struct memory_layers stack =
		memory_layers_make(&thread->stack->memory, &scene->target->memory);
	struct walk_input input = { scene->target, scene->runtime, &thread->record,
				    scene->input->core ? scene->memory : &stack.memory };

	walk_init(&input, regs, ret);
	if (!ret->used_records || !scene->input->has_run_on ||
	    !scene->input->has_run_on(scene->input->context, &thread->record))
		return;

	struct rec_thread stale = thread->record;
	stale.flags |= THREAD_RAN_ON;
	input.thread = &stale;
	walk_deinit(ret);
	walk_init(&input, regs, ret);
}

void json_set_comm(json_t *object, const char *key, const char comm[COMM_SIZE])
{
	cleanup(freep) char *text = must_alloc(strndup(comm, COMM_SIZE));

	json_set_text(object, key, text);
}
