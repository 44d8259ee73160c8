#include "memory/recipe_writer.h"

#include <assert.h>
#include <string.h>

struct recipe_step recipe_chars_step(const char *text, size_t size)
{
	struct recipe_step step = { .op = OP_EVENT_CHARS, .offset = (int32_t)size };

	assert(size <= sizeof(step.size));
	memcpy(&step.size, text, size);
	return step;
}

struct recipe_labels recipe_book_write(struct recipe_book *book, const struct recipe_step *source,
				       size_t count)
{
	struct recipe_labels labels;
	size_t used = 0;

	memset(&labels, 0xff, sizeof(labels));
	for (size_t i = 0; i < count; i++) {
		assert(used < RECIPE_STEPS_MAX && source[i].target < RECIPE_LABELS_MAX);
		if (source[i].op == OP_LABEL)
			labels.step[source[i].target] = used;
		else
			book->steps[used++] = source[i];
	}
	for (struct recipe_step *step = book->steps; step < book->steps + used; step++) {
		if (step->op == OP_IF || step->op == OP_IF_BELOW || step->op == OP_GOTO ||
		    step->op == OP_VISIT || step->op == OP_VISIT_EACH || step->op == OP_VISIT_AT) {
			step->target = labels.step[step->target];
			assert(step->target != RECIPE_NONE);
		}
	}
	book->at_death = book->code_tables = book->at_thread = book->at_register = RECIPE_NONE;
	return labels;
}
