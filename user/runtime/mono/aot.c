/*
 * From an address to a method of an AOT image. Methods have an index: the first ones stand for
 * the assembly's MethodDefs in order, and the "extra" ones after them are generic instances and
 * wrappers. The index leads to the code, and to an exception-info record that holds the rest.
 */
#include "runtime/mono/aot.h"

#include <errno.h>

#include "runtime/mono/aot_ref.h"
#include "runtime/mono/aot_stub.h"

#define OFFSET_GROUP_MAX 1024

enum record_flag {
	HAS_GENERIC_INFO = 1,
	HAS_UNWIND_OPS = 2,
	HAS_CLAUSES = 4,
	HAS_SEQ_POINTS = 8,
	FROM_LLVM = 16,
	HAS_TRY_HOLES = 32,
	HAS_ARCH_INFO = 128,
};

enum clause_kind {
	CLAUSE_CATCH,
	CLAUSE_FILTER,
	CLAUSE_FINALLY,
};

struct method_start {
	uint64_t address;
	uint32_t index;
};

struct aot_image {
	struct aot_file file;
	VEC(struct method_start) methods; /* by address */
};

/* An entry of the table of extra methods, which is sorted by index. */
struct extra_method {
	uint32_t index;
	uint32_t ref_offset;
} __attribute__((packed));

static int compare_starts(const void *left, const void *right)
{
	const struct method_start *a = left;
	const struct method_start *b = right;

	return (a->address > b->address) - (a->address < b->address);
}

static int index_methods(struct aot_image *image)
{
	const struct aot_file_info *info = &image->file.info;
	struct cursor table = aot_file_at(&image->file, info->method_addresses);

	if (info->method_count > cursor_left(&table) / AOT_CALL_SIZE ||
	    info->code_end - info->code_start > UINT32_MAX)
		return -EBADMSG;
	for (uint32_t index = 0; index < info->method_count; index++) {
		/* The entry of a method that was not compiled leads back to the table. */
		uint64_t address =
			aot_file_call_target(&image->file, info->method_addresses, index);

		if (address >= info->code_start && address < info->code_end)
			vec_push(&image->methods, (struct method_start){ address, index });
	}
	if (image->methods.count)
		qsort(image->methods.items, image->methods.count, sizeof(struct method_start),
		      compare_starts);
	return 0;
}

int aot_image_open(Elf *elf, const uint8_t *data, size_t size, aot_assembly_resolver *resolve,
		   void *context, struct aot_image **ret)
{
	cleanup(aot_image_freep) struct aot_image *image = xzalloc(sizeof(*image));
	int err = aot_file_init(&image->file, elf, data, size);

	if (!err)
		err = index_methods(image);
	if (err)
		return err;
	image->file.resolve = resolve;
	image->file.context = context;
	*ret = take_ptr(image);
	return 0;
}

void aot_image_free(struct aot_image *image)
{
	if (!image)
		return;
	aot_file_deinit(&image->file);
	vec_deinit(&image->methods);
	free(image);
}

/* Offsets are stored in groups, each an absolute value followed by differences. */
static struct cursor find_record(const struct aot_file *file, uint32_t index)
{
	struct cursor table = aot_file_at(file, file->info.ex_info_offsets);
	uint32_t count = cursor_u32(&table);
	uint32_t group_size = cursor_u32(&table);
	uint64_t group_count = cursor_u32(&table);
	size_t width = cursor_u32(&table) == 2 ? 2 : 4;
	size_t groups = table.at;
	uint32_t offset = 0;

	if (index >= count || !group_size || group_size > OFFSET_GROUP_MAX)
		return (struct cursor){ .failed = true };
	cursor_seek(&table, groups + index / group_size * width);
	cursor_seek(&table, groups + group_count * width + cursor_uint(&table, width));
	for (uint32_t i = 0; i <= index % group_size; i++)
		offset += aot_value(&table);
	return table.failed ? table : aot_file_at(file, file->info.blob + offset);
}

static void skip_values(struct cursor *record, uint64_t count)
{
	for (; count && !record->failed; count--)
		aot_value(record);
}

static void skip_clauses(struct cursor *record)
{
	for (uint32_t count = aot_value(record); count && !record->failed; count--) {
		uint32_t kind = aot_value(record);

		if (kind != CLAUSE_CATCH)
			aot_value(record); /* where the exception is kept */
		if (kind == CLAUSE_FILTER || kind == CLAUSE_FINALLY)
			aot_value(record);
		else
			cursor_bytes(record, aot_value(record)); /* the class that is caught */
		skip_values(record, 3); /* the try block's ends, and the handler */
	}
}

/* Returns the reference to the method as it was compiled, such as List<T_REF>.Add. */
static struct cursor read_generic_info(struct cursor *record)
{
	uint32_t locations = aot_value(record);

	if (!locations)
		skip_values(record, 3); /* the one place where the generic context is kept */
	for (uint32_t i = 0; i < locations && !record->failed; i++) {
		bool in_register = aot_value(record);

		/* A register, an offset from it, and a range whose first start is implied. */
		skip_values(record, 1 + !in_register + (i > 0) + 1);
	}

	uint32_t size = aot_value(record);
	const uint8_t *ref = cursor_bytes(record, size);

	aot_value(record); /* whether it is shared between value types */
	return cursor_make(ref, ref ? size : 0);
}

static void read_seq_points(struct cursor *record, struct mono_code *code)
{
	code->seq_points_have_debug_data = cursor_uleb128(record);

	uint64_t size = cursor_uleb128(record);
	const uint8_t *points = cursor_bytes(record, size);

	if (points) {
		code->seq_points = xmemdup(points, size);
		code->seq_points_size = size;
	}
}

/* Sets `shared_ref` only for shared generic code. */
static int read_record(const struct aot_file *file, uint32_t index, struct mono_code *code,
		       struct cursor *shared_ref)
{
	struct cursor record = find_record(file, index);
	uint32_t flags = aot_value(&record);
	uint32_t unwind_offset = aot_value(&record);
	uint64_t holes = flags & HAS_TRY_HOLES ? aot_value(&record) : 0;
	uint32_t size = flags & HAS_ARCH_INFO ? aot_value(&record) : code->size;

	if (flags & HAS_CLAUSES)
		skip_clauses(&record);
	skip_values(&record, 3 * holes);
	if (flags & HAS_ARCH_INFO) {
		aot_value(&record); /* the size of the frame */
		code->epilog_size = aot_value(&record);
	}
	if (flags & HAS_GENERIC_INFO)
		*shared_ref = read_generic_info(&record);
	if (flags & HAS_SEQ_POINTS)
		read_seq_points(&record, code);
	if (record.failed || (flags & FROM_LLVM) || size > code->size || code->epilog_size > size)
		return -EBADMSG;

	code->size = size;
	return flags & HAS_UNWIND_OPS ? aot_file_unwind_ops(file, unwind_offset, code) : 0;
}

static int compare_extra(const void *key, const void *entry)
{
	uint32_t wanted = *(const uint32_t *)key;
	uint32_t index = ((const struct extra_method *)entry)->index;

	return (wanted > index) - (wanted < index);
}

static struct mono_method identify(const struct aot_decoder *decoder, uint32_t index,
				   struct cursor ref)
{
	const struct aot_file *file = decoder->file;

	if (ref.size)
		return aot_read_method(decoder, &ref);

	struct cursor table = aot_file_at(file, file->info.extra_method_info_offsets);
	uint32_t count = cursor_u32(&table);
	const uint8_t *entries = cursor_bytes(&table, count * sizeof(struct extra_method));

	if (!entries)
		return (struct mono_method){ 0 };

	/* With --aot=full, the index of an internal call holds its wrapper, and is listed here. */
	const struct extra_method *extra =
		bsearch(&index, entries, count, sizeof(*extra), compare_extra);

	if (extra) {
		ref = aot_file_at(file, file->info.blob + extra->ref_offset);
		return aot_read_method(decoder, &ref);
	}
	return aot_method_of_definition(decoder, aot_file_dependency(file, file->own),
					token_make(TABLE_METHOD_DEF, index + 1), NULL,
					(struct type_list){ 0 });
}

static void set_assembly(struct mono_code *code, const struct aot_dependency *home)
{
	if (!home)
		return;
	code->assembly = xstrdup(home->name);
	code->mvid = xstrdup(home->mvid);
}

/* The number of methods that start at or before the address. */
static size_t count_starts_up_to(const struct aot_image *image, uint64_t address)
{
	size_t low = 0;
	size_t high = image->methods.count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (image->methods.items[middle].address <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static int find_method(const struct aot_image *image, uint64_t address, struct mono_code **ret)
{
	size_t next = count_starts_up_to(image, address);

	if (!next || address >= image->file.info.code_end)
		return -ENOENT;

	const struct method_start *start = &image->methods.items[next - 1];
	uint64_t limit = next < image->methods.count ? start[1].address : image->file.info.code_end;
	cleanup(mono_code_freep) struct mono_code *code = xzalloc(sizeof(*code));
	struct cursor shared_ref = { 0 };

	code->start = start->address;
	code->size = limit - start->address;

	int err = read_record(&image->file, start->index, code, &shared_ref);

	if (err)
		return err;
	if (address - code->start >= code->size)
		return -ENOENT;

	cleanup(type_pool_deinit) struct type_pool pool = { 0 };
	struct mono_method method =
		identify(&(struct aot_decoder){ &image->file, &pool }, start->index, shared_ref);

	code->kind = method.wrapper ? MONO_CODE_WRAPPER : MONO_CODE_METHOD;
	code->name = mono_spell_method(&method);
	code->token = method.token;
	set_assembly(code, method.home);
	*ret = take_ptr(code);
	return 0;
}

int aot_image_find(struct aot_image *image, uint64_t elf_address, struct mono_code **ret)
{
	int err = find_method(image, elf_address, ret);

	if (err != -ENOENT)
		return err;

	cleanup(mono_code_freep) struct mono_code *code = xzalloc(sizeof(*code));

	err = aot_stub_find(&image->file, elf_address, code);
	if (err)
		return err;
	set_assembly(code, aot_file_dependency(&image->file, image->file.own));
	*ret = take_ptr(code);
	return 0;
}

uint64_t aot_image_method_address(const struct aot_image *image, size_t index)
{
	return index < image->methods.count ? image->methods.items[index].address : 0;
}
