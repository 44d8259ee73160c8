#include "compose/stacks.h"

#include "base/json.h"
#include "compose/frames.h"

/* What the runtime has read of the last capture is of another moment, so it begins anew. */
static json_t *stack_describe(struct scene *scene, struct capture *capture)
{
	const struct compose_input *input = scene->input;
	struct memory_layers captured =
		memory_layers_make(&capture->memory->memory, &scene->target->memory);
	struct memory_layers with_live = memory_layers_make(&captured.memory, input->live);
	const struct captured_thread *thread = capture->threads;
	cleanup(walk_deinit) struct walk walk = { 0 };

	scene->memory = input->live ? &with_live.memory : &captured.memory;
	scene_prepare_runtime(scene);
	scene_walk(scene, thread, thread->record.regs, &walk);

	json_t *json = json_pack("{so}", "frames", compose_frames(scene, &walk.frames));
	json_set_text(json, "incomplete", walk.stop_code ? walk.stop_message : NULL);
	scene->memory = NULL;
	return json;
}

json_t *compose_stacks(const struct compose_input *input, const capture_list *captures)
{
	cleanup(target_freep) struct target *target = target_new(input->mappings, &input->files);
	cleanup(compose_frames_forget) struct scene scene = { .input = input,
							      .target = target,
							      .runtime = input->runtime };
	json_t *stacks = json_array();

	vec_foreach(capture, captures)
		json_array_append_new(stacks, stack_describe(&scene, *capture));
	return json_pack("{so}", "stacks", stacks);
}
