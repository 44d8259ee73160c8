/* Most stubs only jump on, and leave the stack as their caller's call instruction did. */
#include "runtime/mono/aot_stub.h"

#include <errno.h>

#include "runtime/mono/aot_ref.h"

/* `jmp *slot(%rip)`, and then the blob offset of what the slot is to hold. */
#define PLT_JUMP_SIZE 6
#define PLT_ENTRY_SIZE 10
/* `add $16, %rdi; jmp method` */
#define UNBOX_SIZE 9

/* MonoJumpInfoType */
enum patch_type {
	PATCH_METHOD = 3,
	PATCH_METHOD_JUMP = 4,
	PATCH_JIT_ICALL_ID = 6,
	PATCH_ICALL_ADDR = 29,
	PATCH_JIT_ICALL_ADDR = 30,
	PATCH_RGCTX_FETCH = 33,
	PATCH_ICALL_ADDR_CALL = 53,
	PATCH_LAZY_FETCH = 58,
};

static void describe_leaf(struct mono_code *code, uint64_t start, uint32_t size, char *name)
{
	/* The frame's address is rsp + 8, and the return address is the word below it. */
	static const uint8_t ops[] = { 0x0c, 0x07, 0x08, 0x90, 0x01 };

	code->start = start;
	code->size = size;
	code->name = name;
	code->unwind_ops = xmemdup(ops, sizeof(ops));
	code->unwind_size = sizeof(ops);
}

static char *name_plt_to_method(const struct aot_file *file, struct cursor *patch)
{
	cleanup(type_pool_deinit) struct type_pool pool = { 0 };
	struct mono_method method = aot_read_method(&(struct aot_decoder){ file, &pool }, patch);
	cleanup(freep) char *name = mono_spell_method(&method);

	if (name)
		return xasprintf("PLT entry for %s", name);
	if (method.wrapper)
		return xasprintf("PLT entry for a wrapper (%s)",
				 mono_wrapper_kind_name(method.wrapper));
	return xstrdup("PLT entry");
}

static char *name_plt_entry(const struct aot_file *file, uint64_t start)
{
	struct cursor entry = aot_file_at(file, start + PLT_JUMP_SIZE);
	struct cursor patch = aot_file_at(file, file->info.blob + cursor_u32(&entry));

	switch (entry.failed ? 0 : aot_value(&patch)) {
	case PATCH_METHOD:
	case PATCH_METHOD_JUMP:
	case PATCH_ICALL_ADDR:
	case PATCH_ICALL_ADDR_CALL:
		return name_plt_to_method(file, &patch);
	case PATCH_JIT_ICALL_ID:
	case PATCH_JIT_ICALL_ADDR:
		return xstrdup("PLT entry for a runtime helper");
	case PATCH_RGCTX_FETCH:
	case PATCH_LAZY_FETCH:
		return xstrdup("PLT entry for a generic context fetch");
	default:
		return xstrdup("PLT entry");
	}
}

static int find_plt_entry(const struct aot_file *file, uint64_t address, struct mono_code *code)
{
	if (address < file->info.plt || address >= file->info.plt_end)
		return -ENOENT;

	uint64_t start = address - (address - file->info.plt) % PLT_ENTRY_SIZE;

	describe_leaf(code, start, PLT_ENTRY_SIZE, name_plt_entry(file, start));
	return 0;
}

static int find_unbox(const struct aot_file *file, uint64_t address, struct mono_code *code)
{
	const struct aot_file_info *info = &file->info;
	uint64_t count = (info->unbox_trampolines_end - info->unbox_trampolines) / sizeof(uint32_t);

	for (uint32_t i = 0; i < count && i < info->method_count; i++) {
		uint64_t start = aot_file_call_target(file, info->unbox_trampoline_addresses, i);

		if (start && address - start < UNBOX_SIZE) {
			describe_leaf(code, start, UNBOX_SIZE, xstrdup("unbox trampoline"));
			return 0;
		}
	}
	return -ENOENT;
}

/* Blocks of identical trampolines, which the runtime hands out in place of generating code. */
static int find_in_block(const struct aot_file *file, uint64_t address, struct mono_code *code)
{
	static const char *const names[AOT_TRAMPOLINE_BLOCKS] = {
		"specific trampoline",
		"static rgctx trampoline",
		"IMT trampoline",
		"gsharedvt argument trampoline",
		"function pointer argument trampoline",
		"unbox trampoline",
	};

	for (unsigned block = 0; block < AOT_TRAMPOLINE_BLOCKS; block++) {
		uint64_t offset = address - file->info.trampolines[block];
		uint64_t size = file->info.trampoline_sizes[block];

		if (file->info.trampolines[block] &&
		    offset < size * file->info.trampoline_counts[block]) {
			describe_leaf(code, address - offset % size, size, xstrdup(names[block]));
			return 0;
		}
	}
	return -ENOENT;
}

/* Each larger trampoline is exported as NAME, with its size and unwind ops behind NAME_p. */
static int find_exported(const struct aot_file *file, uint64_t address, struct mono_code *code)
{
	const struct aot_export *stub = NULL;

	for (size_t i = 0; i < file->exports.count; i++)
		if (address - file->exports.items[i].address < file->exports.items[i].size)
			stub = &file->exports.items[i];
	if (!stub)
		return -ENOENT;

	cleanup(freep) char *info_name = xasprintf("%s_p", stub->name);
	const struct aot_export *info = aot_file_export(file, info_name);

	if (!info)
		return -ENOENT;

	struct cursor record = aot_file_at(file, info->address);

	cursor_u32(&record); /* its patches */
	code->start = stub->address;
	code->size = cursor_u32(&record);
	code->name = xstrdup(stub->name);

	uint32_t unwind_offset = cursor_u32(&record);

	if (record.failed || code->size != stub->size)
		return -EBADMSG;
	return aot_file_unwind_ops(file, unwind_offset, code);
}

int aot_stub_find(const struct aot_file *file, uint64_t address, struct mono_code *code)
{
	int err = find_plt_entry(file, address, code);

	if (err == -ENOENT)
		err = find_unbox(file, address, code);
	if (err == -ENOENT)
		err = find_in_block(file, address, code);
	if (err == -ENOENT)
		err = find_exported(file, address, code);
	code->kind = MONO_CODE_TRAMPOLINE;
	return err;
}
