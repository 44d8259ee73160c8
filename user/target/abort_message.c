#include "target/abort_message.h"

#include <string.h>

#include "base/text.h"
#include "memory/recipe_writer.h"

#define SYMBOL "__abort_msg"
#define TEXT_OFFSET 4 /* in struct abort_msg_s, after the size */

bool abort_message_write_recipe(struct binary *binary, struct recipe_book *book)
{
	uint64_t global = binary_export(binary, SYMBOL);
	const struct recipe_step source[] = {
		R_GLOBAL(global), R_FOLLOW(0), R_ADVANCE(TEXT_OFFSET, 0), R_STRING, R_END,
	};

	if (!global)
		return false;
	recipe_book_write(book, source, ARRAY_SIZE(source));
	book->text_shift = binary_text_shift(binary);
	book->at_death = 0;
	return true;
}

char *abort_message_read(const struct target *target, struct memory *memory)
{
	vec_foreach(entry, &target->modules) {
		const struct module *module = *entry;
		struct peek peek = { memory, false };

		if (!module->image || !module->path ||
		    !(text_starts_with(text_basename(module->path), "libc.") ||
		      text_starts_with(text_basename(module->path), "libc-")))
			continue;

		uint64_t global = image_find_symbol(module->image, SYMBOL);
		uint64_t message = global ? peek_u64(&peek, module->bias + global) : 0;
		char *text = message ? memory_string(memory, message + TEXT_OFFSET,
						     RECIPE_STRING_MAX - 1)
				     : NULL;
		if (text) {
			text_trim_end(text);
			return text;
		}
	}
	return NULL;
}
