#include "target/tls.h"

#include <gelf.h>

#include "arch/regs.h"
#include "base/text.h"
#include "memory/recipe_writer.h"

#define GETTER "_dl_get_tls_static_info"
#define GETTER_INSTRUCTIONS 8
#define DESCRIPTOR_SIZE "_thread_db_sizeof_pthread"
#define BLOCK_BYTES_MAX (1ULL << 32)

/* The getter loads two globals, the size and the alignment, in the order that its compiler chose.
 */
static bool loader_find_globals(struct binary *binary, uint64_t ret[2])
{
	uint64_t getter = binary_export(binary, GETTER);

	if (!getter)
		return false;

	struct code_walk walk = code_walk_from(binary, getter);
	for (int i = 0; i < 2; i++) {
		if (!code_walk_find(&walk, INSN_LOAD_GLOBAL, GETTER_INSTRUCTIONS) ||
		    walk.insn.width != WORD_SIZE)
			return false;
		ret[i] = walk.insn.target;
	}
	return true;
}

bool tls_write_recipe(struct binary *binary, struct recipe_book *book)
{
	uint64_t globals[2];

	if (!loader_find_globals(binary, globals))
		return false;

	const struct recipe_step source[] = {
		R_GLOBAL(globals[0]),
		R_COPY(0, WORD_SIZE),
		R_GLOBAL(globals[1]),
		R_COPY(0, WORD_SIZE),
		R_END,
	};
	recipe_book_write(book, source, ARRAY_SIZE(source));
	book->text_shift = binary_text_shift(binary);
	book->at_death = 0;
	return true;
}

static bool module_is_named(const struct module *module, const char *prefix)
{
	return module->image && module->path &&
	       text_starts_with(text_basename(module->path), prefix);
}

/* Before glibc 2.34 the figure is in libpthread. */
static uint64_t descriptor_size(const struct target *target, struct memory *memory)
{
	vec_foreach(entry, &target->modules) {
		const struct module *module = *entry;
		struct peek peek = { memory, false };

		if (!module_is_named(module, "libc.") && !module_is_named(module, "libpthread"))
			continue;

		uint64_t symbol = image_find_symbol(module->image, DESCRIPTOR_SIZE);
		if (symbol)
			return peek_u32(&peek, module->bias + symbol);
	}
	return 0;
}

/* glibc's size counts the thread's descriptor too, which lies above the thread pointer. */
static struct tls_layout loader_layout(const struct target *target, const struct module *loader,
				       struct memory *memory)
{
	cleanup(closep) int fd = target->files.open(target->files.context, loader->first);
	cleanup(binary_freep) struct binary *binary = NULL;
	struct peek peek = { memory, false };
	uint64_t globals[2];

	if (fd < 0 || binary_open(fd, &binary) || !loader_find_globals(binary, globals))
		return (struct tls_layout){ 0 };

	uint64_t one = peek_u64(&peek, loader->bias + globals[0]);
	uint64_t other = peek_u64(&peek, loader->bias + globals[1]);
	uint64_t descriptor = peek.failed ? 0 : descriptor_size(target, memory);
	if (!descriptor)
		return (struct tls_layout){ 0 };
	return (struct tls_layout){ (one > other ? one : other) - descriptor,
				    one > other ? other : one };
}

/* A program with no loader has one block, which its own header describes. */
static struct tls_layout static_program_layout(const struct module *program)
{
	struct tls_layout layout = { 0 };
	GElf_Phdr segment;

	for (int i = 0; gelf_getphdr(image_elf(program->image), i, &segment); i++) {
		if (segment.p_type == PT_INTERP)
			return (struct tls_layout){ 0 };
		if (segment.p_type != PT_TLS)
			continue;
		layout.alignment = segment.p_align ?: 1;
		layout.size = (segment.p_memsz + layout.alignment - 1) & -layout.alignment;
	}
	return layout;
}

struct tls_layout tls_layout_read(const struct target *target, struct memory *memory)
{
	vec_foreach(entry, &target->modules) {
		const struct module *module = *entry;
		struct tls_layout layout = { 0 };

		if (module_is_named(module, "ld-"))
			layout = loader_layout(target, module, memory);
		else if (module->image && (module->first->flags & MAPPING_MAIN))
			layout = static_program_layout(module);
		if (layout.size && layout.size < BLOCK_BYTES_MAX &&
		    __builtin_popcountll(layout.alignment) == 1 &&
		    layout.size % layout.alignment == 0)
			return layout;
	}
	return (struct tls_layout){ 0 };
}
