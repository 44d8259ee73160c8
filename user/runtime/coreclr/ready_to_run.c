#include "runtime/coreclr/ready_to_run.h"

#include "ecma/signature.h"

#define HEADER_MAGIC 0x525452 /* "RTR" */
#define ARRAY_BLOCK 16
#define TYPE_DEPTH_MAX 64
#define SIGNATURE_BYTES_MAX 4096

enum {
	SECTION_FUNCTIONS = 102,
	SECTION_METHODS = 103,
	SECTION_DEBUG_INFO = 105,
	SECTION_INSTANCES = 109,
	SECTION_COLD_CODE = 120,
};

/* The flags that start a method's signature. */
enum {
	HAS_ARGUMENTS = 0x04,
	HAS_SLOT = 0x08,
	HAS_MEMBER_REF = 0x10,
	HAS_CONSTRAINT = 0x20,
	HAS_OWNER = 0x40,
	HAS_MODULE = 0x80,
};

/* The elements that the format adds. */
enum {
	ELEMENT_PARAMETER_ROW = 0x3b,
	ELEMENT_NATIVE_VALUE = 0x3d,
	ELEMENT_CANONICAL,
	ELEMENT_IN_MODULE,
};

struct image_method {
	uint32_t function; /* its first; the funclets follow */
	uint32_t token;
};

struct ready_to_run {
	struct memory memory;
	const struct assembly *assembly;
	uint64_t base;
	uint32_t functions, function_count, debug_info;
	VEC(struct image_method) methods;
	bool is_partial; /* so a function with no entry may be another method's */
};

static size_t image_read(struct memory *memory, uint64_t address, void *buffer, size_t size)
{
	const struct ready_to_run *image = (struct ready_to_run *)memory;
	struct cursor bytes = assembly_bytes(image->assembly, address - image->base);

	size = size < cursor_left(&bytes) ? size : cursor_left(&bytes);
	if (!size || address - image->base > UINT32_MAX)
		return 0;
	memcpy(buffer, bytes.data, size);
	return size;
}

static uint32_t header_find_section(struct cursor header, uint32_t type, uint32_t *ret_size)
{
	cursor_seek(&header, 12);
	for (uint32_t count = cursor_u32(&header); count && !header.failed; count--) {
		uint32_t found = cursor_u32(&header), address = cursor_u32(&header);

		*ret_size = cursor_u32(&header);
		if (found == type)
			return address;
	}
	*ret_size = 0;
	return 0;
}

/* The first byte's trailing ones count the bytes that follow. */
static uint32_t native_number(struct cursor *cursor, bool is_signed)
{
	uint8_t first = cursor_u8(cursor);
	unsigned more = __builtin_ctz(~(unsigned)first), bits = 7 * (more + 1);

	cursor->failed |= more > 4;
	if (more >= 4)
		return cursor_u32(cursor);

	uint32_t number = (first | cursor_uint(cursor, more) << 8) >> (more + 1);
	return is_signed && number >> (bits - 1) ? number | UINT32_MAX << bits : number;
}

/* A sparse array has a binary tree for each block of indexes. Moves `array` to the item. */
static bool array_seek(struct cursor *array, uint32_t index)
{
	uint32_t head = native_number(array, false);
	size_t base = array->at, width = 1U << (head & 3);

	if (index >= head >> 2)
		return false;
	cursor_seek(array, base + width * (index / ARRAY_BLOCK));
	cursor_seek(array, base + cursor_uint(array, width));
	for (uint32_t bit = ARRAY_BLOCK / 2; bit; bit /= 2) {
		size_t node = array->at;
		uint32_t value = native_number(array, false);

		if (index & bit && value & 2)
			cursor_seek(array, node + (value >> 2));
		else if (index & bit || !(value & 1))
			return value == index % ARRAY_BLOCK << 2 && !array->failed;
	}
	return !array->failed;
}

static void image_add_method(struct ready_to_run *image, struct cursor *entry, uint32_t token)
{
	uint32_t number = native_number(entry, false);
	struct image_method method = { number >> (number & 1 ? 2 : 1), token };

	if (entry->failed || method.function >= image->function_count)
		image->is_partial = true;
	else
		vec_push(&image->methods, method);
}

static void type_skip(struct cursor *blob, unsigned depth);

static void types_skip(struct cursor *blob, uint64_t count, unsigned depth)
{
	for (; count && !blob->failed; count--)
		type_skip(blob, depth + 1);
}

static void numbers_skip(struct cursor *blob, uint32_t count)
{
	for (; count && !blob->failed; count--)
		blob_uint(blob);
}

static void type_skip(struct cursor *blob, unsigned depth)
{
	unsigned element = cursor_u8(blob);

	blob->failed |= depth > TYPE_DEPTH_MAX;
	switch (element) {
	case ELEMENT_CLASS:
	case ELEMENT_VALUETYPE:
	case ELEMENT_VAR:
	case ELEMENT_MVAR:
	case ELEMENT_PARAMETER_ROW:
		return numbers_skip(blob, 1);
	case ELEMENT_IN_MODULE:
		numbers_skip(blob, 1);
		return types_skip(blob, 1, depth);
	case ELEMENT_PTR:
	case ELEMENT_BYREF:
	case ELEMENT_SZARRAY:
	case ELEMENT_NATIVE_VALUE:
		return types_skip(blob, 1, depth);
	case ELEMENT_ARRAY:
		types_skip(blob, 1, depth);
		if (!blob_uint(blob))
			return;
		numbers_skip(blob, blob_uint(blob));
		return numbers_skip(blob, blob_uint(blob));
	case ELEMENT_GENERICINST:
		types_skip(blob, 1, depth);
		return types_skip(blob, blob_uint(blob), depth);
	case ELEMENT_FNPTR:
		cursor_u8(blob);
		return types_skip(blob, blob_uint(blob) + 1ULL, depth);
	default:
		blob->failed |= element != ELEMENT_CANONICAL && !element_is_simple(element);
	}
}

/* An instance's name is its definition's, so its type arguments are passed over. */
static void image_add_instance(struct ready_to_run *image, struct cursor entry)
{
	entry = cursor_make(entry.data + entry.at, cursor_left(&entry) < SIGNATURE_BYTES_MAX
							   ? cursor_left(&entry)
							   : SIGNATURE_BYTES_MAX);

	uint32_t flags = blob_uint(&entry);
	numbers_skip(&entry, !!(flags & HAS_MODULE));

	bool is_foreign = flags & (HAS_MODULE | HAS_SLOT | HAS_MEMBER_REF) ||
			  (flags & HAS_OWNER && cursor_left(&entry) &&
			   entry.data[entry.at] == ELEMENT_IN_MODULE);
	types_skip(&entry, !!(flags & HAS_OWNER), 0);

	uint32_t token = token_make(TABLE_METHOD_DEF, blob_uint(&entry));
	types_skip(&entry, flags & HAS_ARGUMENTS ? blob_uint(&entry) : 0, 0);
	types_skip(&entry, !!(flags & HAS_CONSTRAINT), 0);
	image_add_method(image, &entry, is_foreign ? 0 : token);
}

/* The buckets of the hash table lie in one row. Each item is a hash and an offset. */
static void image_add_instances(struct ready_to_run *image, struct cursor table)
{
	uint8_t head = cursor_u8(&table);
	size_t width = 1U << (head & 3), base = table.at;
	struct cursor items = table;

	cursor_seek(&items, base + cursor_uint(&items, width));
	cursor_seek(&table, base + (width << (head >> 2 & 31)));

	uint64_t end = base + cursor_uint(&table, width);
	for (uint32_t left = 2 * image->function_count; items.at < end && !items.failed; left--) {
		struct cursor entry = items;

		cursor_u8(&items);

		size_t from = items.at;
		cursor_seek(&entry, from + (int32_t)native_number(&items, true));
		image_add_instance(image, entry);
		items.failed |= !left;
	}
	image->is_partial |= items.failed || table.failed;
}

static int method_compare(const void *left, const void *right)
{
	const struct image_method *a = left, *b = right;

	return (a->function > b->function) - (a->function < b->function);
}

/* Methods with equal code may share it, and then nothing tells which was called. */
static void image_merge_twins(struct ready_to_run *image)
{
	struct image_method *items = image->methods.items;
	size_t kept = 0;

	if (!items)
		return;
	qsort(items, image->methods.count, sizeof(*items), method_compare);
	vec_foreach(method, &image->methods) {
		if (!kept || items[kept - 1].function != method->function)
			items[kept++] = *method;
		else if (items[kept - 1].token != method->token)
			items[kept - 1].token = 0;
	}
	image->methods.count = kept;
}

struct ready_to_run *ready_to_run_new(const struct assembly *assembly, uint64_t base)
{
	struct cursor header = assembly_native_header(assembly);
	uint32_t size, functions = header_find_section(header, SECTION_FUNCTIONS, &size);
	struct cursor entries = assembly_bytes(assembly, functions);

	if (cursor_u32(&header) != HEADER_MAGIC || !functions || size > cursor_left(&entries))
		return NULL;

	struct ready_to_run *image = xzalloc(sizeof(*image));
	*image = (struct ready_to_run){ .memory.read = image_read,
					.assembly = assembly,
					.base = base,
					.functions = functions,
					.function_count = size / FUNCTION_SIZE };
	image->debug_info = header_find_section(header, SECTION_DEBUG_INFO, &size);
	image->is_partial = header_find_section(header, SECTION_COLD_CODE, &size);

	uint32_t instances = header_find_section(header, SECTION_INSTANCES, &size);
	struct cursor methods =
		assembly_bytes(assembly, header_find_section(header, SECTION_METHODS, &size));
	for (uint32_t row = 1; row <= assembly_metadata(assembly)->tables[TABLE_METHOD_DEF].rows;
	     row++) {
		struct cursor entry = methods;

		if (array_seek(&entry, row - 1))
			image_add_method(image, &entry, token_make(TABLE_METHOD_DEF, row));
		image->is_partial |= entry.failed;
	}
	if (instances)
		image_add_instances(image, assembly_bytes(assembly, instances));
	image_merge_twins(image);
	return image;
}

void ready_to_run_free(struct ready_to_run *image)
{
	if (image)
		vec_deinit(&image->methods);
	free(image);
}

/* An item is the debug info, or how far back an equal one lies. */
static uint64_t image_find_debug_info(const struct ready_to_run *image, uint32_t function)
{
	struct cursor item = assembly_bytes(image->assembly, image->debug_info);

	if (!image->debug_info || !array_seek(&item, function))
		return 0;

	size_t at = item.at;
	uint32_t back = native_number(&item, false);
	return item.failed ? 0 : image->base + image->debug_info + (back ? at - back : item.at);
}

static bool image_read_code(struct ready_to_run *image, uint32_t first, uint32_t count,
			    struct clr_code *ret)
{
	*ret = (struct clr_code){
		.memory = &image->memory,
		.base = image->base,
		.functions = image->base + image->functions + (uint64_t)FUNCTION_SIZE * first,
		.function_count = count,
		.debug_info = image_find_debug_info(image, first),
	};
	return clr_code_measure(ret);
}

bool ready_to_run_method(struct ready_to_run *image, size_t index, struct clr_code *ret,
			 uint32_t *ret_token)
{
	if (index >= image->methods.count)
		return false;

	const struct image_method *method = &image->methods.items[index];
	uint32_t end =
		index + 1 < image->methods.count ? method[1].function : image->function_count;

	if (!image_read_code(image, method->function,
			     image->is_partial ? 1 : end - method->function, ret))
		ret->size = 0;
	*ret_token = method->token;
	return true;
}

static uint32_t image_function_field(const struct ready_to_run *image, uint32_t index, size_t field)
{
	struct cursor entries = assembly_bytes(image->assembly, image->functions);

	cursor_seek(&entries, (uint64_t)FUNCTION_SIZE * index + field);
	return cursor_u32(&entries);
}

bool ready_to_run_find(struct ready_to_run *image, uint64_t address, struct clr_code *ret,
		       uint32_t *ret_token)
{
	uint32_t low = 0, high = image->function_count;

	while (low < high) {
		uint32_t middle = low + (high - low) / 2;

		if (image_function_field(image, middle, FUNCTION_BEGIN) <= address - image->base)
			low = middle + 1;
		else
			high = middle;
	}
	if (!low-- || address - image->base >= image_function_field(image, low, FUNCTION_END))
		return false;

	const struct image_method *method = vec_floor(&image->methods, function, low);
	if (method && ready_to_run_method(image, method - image->methods.items, ret, ret_token) &&
	    address - ret->start < ret->size)
		return true;
	*ret_token = 0;
	return image_read_code(image, low, 1, ret);
}
