#include "runtime/mono/jit_table.h"

#include "base/cursor.h"
#include "memory/cached.h"
#include "method_match.h"
#include "runtime/mono/layout.h"
#include "runtime/mono/names.h"

#define JUMP_TRAMPOLINE_BYTES_MAX 64
#define SCAN_TRIES 8
#define SCAN_CHUNKS_MAX (SCAN_TRIES * JIT_CHUNKS_MAX) /* over all domains and tries */
#define MVID_LENGTH 36

#define SEQ_POINTS_HAVE_DEBUG_DATA 1
#define SEQ_POINTS_ARE_INLINE 2

struct jit_entry {
	struct code_range range;
	struct mono_code *code;
	uint64_t method;
	struct pieces *copied; /* kept while the method lacks its name */
};

typedef VEC(uint64_t) address_list;

static void entry_free(void *pointer)
{
	struct jit_entry *entry = pointer;

	mono_code_free(entry->code);
	pieces_free(entry->copied);
	free(entry);
}

static size_t entry_bytes(const struct jit_entry *entry)
{
	const struct mono_code *code = entry->code;

	return strlen(code->name ?: "") + strlen(code->assembly ?: "") + code->unwind_size +
	       code->seq_points_size + (entry->copied ? entry->copied->capacity : 0);
}

static const struct mono_build *table_build(const struct jit_table *table)
{
	return (const struct mono_build *)table->runtime->build;
}

static void read_unwind_ops(const struct jit_table *table, struct memory *memory, uint64_t info,
			    struct mono_code *code)
{
	struct peek peek = { memory, false };
	uint64_t all = peek_u64(&peek, table->runtime->base + table_build(table)->unwind_table);
	uint64_t index = peek_u32(&peek, info + JIT_INFO_UNWIND_INDEX);
	uint64_t ops = peek_u64(&peek, all + 8 * index);
	uint32_t size = peek_u32(&peek, ops);

	if (!peek.failed && size && size <= UNWIND_OPS_MAX)
		code->unwind_ops = memory_dup(memory, ops + UNWIND_INFO_OPS, size);
	code->unwind_size = code->unwind_ops ? size : 0;
}

static uint32_t read_epilog_size(struct memory *memory, uint64_t info, uint64_t flags)
{
	struct peek peek = { memory, false };
	uint64_t at = info + JIT_INFO_CLAUSES + (flags & JIT_CLAUSE_COUNT_MASK) * CLAUSE_SIZE;

	if (flags >> JIT_HAS_GENERIC_INFO & 1)
		at += GENERIC_INFO_SIZE;
	if (flags >> JIT_HAS_TRY_HOLES & 1)
		at += TRY_HOLES_HEAD_SIZE + peek_uint(&peek, at, 2) * TRY_HOLE_SIZE;
	return flags >> JIT_HAS_ARCH_INFO & 1 ? peek_u32(&peek, at + ARCH_INFO_EPILOG_SIZE) : 0;
}

static void read_seq_points(struct memory *memory, uint64_t info, struct mono_code *code)
{
	struct peek peek = { memory, false };
	uint64_t at = peek_u64(&peek, info + JIT_INFO_SEQ_POINTS);
	uint8_t head[4] = { 0 };

	for (size_t i = 0; i < sizeof(head) && (i == 0 || head[i - 1] & 0x80); i++)
		head[i] = peek_uint(&peek, at + i, 1);

	struct cursor cursor = cursor_make(head, sizeof(head));
	uint64_t header = cursor_uleb128(&cursor), size = header >> 2;
	if (peek.failed || !(header & SEQ_POINTS_ARE_INLINE) || !size || size > SEQ_POINT_BYTES_MAX)
		return;
	code->seq_points = memory_dup(memory, at + cursor.at, size);
	code->seq_points_size = code->seq_points ? size : 0;
	code->seq_points_have_debug_data = header & SEQ_POINTS_HAVE_DEBUG_DATA;
}

static bool is_mvid(const char *text)
{
	for (int i = 0; text && i < MVID_LENGTH; i++)
		if (!text[i] ||
		    !strchr(i == 8 || i == 13 || i == 18 || i == 23 ? "-" : "0123456789ABCDEF",
			    text[i]))
			return false;
	return text && !text[MVID_LENGTH];
}

/* Fills in what is missing. Returns true if all is known. */
static bool read_identity(struct memory *memory, uint64_t method, struct mono_code *code)
{
	struct peek peek = { memory, false };
	uint32_t flags = peek_u32(&peek, method + METHOD_FLAGS);
	uint32_t token = peek_u32(&peek, method + METHOD_TOKEN);
	uint64_t image = peek_u64(&peek, peek_u64(&peek, method + METHOD_CLASS) + CLASS_IMAGE);
	cleanup(freep) char *mvid = peek_string(&peek, image + IMAGE_MVID);

	if (!code->name)
		code->name = mono_method_name(memory, method);
	if (flags >> METHOD_WRAPPER_SHIFT & METHOD_WRAPPER_MASK) {
		code->kind = MONO_CODE_WRAPPER;
		token = 0;
	}
	if (!code->mvid && is_mvid(mvid)) {
		code->mvid = take_ptr(mvid);
		code->token = token;
	}
	if (!code->assembly)
		code->assembly = peek_string(&peek, image + IMAGE_ASSEMBLY_NAME);
	return code->name && !peek.failed;
}

/* `pending` is for a method that Mono has added, and counts next. */
static void table_read_count(const struct jit_table *table, struct memory *memory, unsigned pending)
{
	struct peek peek = { memory, !table_build(table)->shared_area };
	uint64_t area = peek_u64(&peek, table->runtime->base + table_build(table)->shared_area);
	uint64_t count = peek_u32(&peek, area + SHARED_JIT_METHODS);

	if (peek_uint(&peek, area + SHARED_COUNTERS_START, 2) == SHARED_JIT_METHODS)
		code_sink_count(table->runtime->sink, count + pending);
}

/* A scan and a probe may both come upon one method. `hit` is NULL for a scan. */
static void table_export(struct jit_table *table, struct memory *memory,
			 const struct jit_entry *entry, const struct jit_entry *known,
			 const struct rec_probe *hit)
{
	struct code_sink *sink = table->runtime->sink;
	struct memory_layers both = memory_layers_make(memory, sink->memory);
	struct mono_code *code = entry->code;
	struct code_record origin = { .kind = code->kind == MONO_CODE_TRAMPOLINE ? CODE_STUB
										 : CODE_COMPILED,
				      .time_ns = hit ? hit->head.time_ns : sink->complete_ns,
				      .tid = hit ? hit->head.tid : 0 };

	if (hit)
		table_read_count(table, memory, origin.kind == CODE_COMPILED);
	if (entry->copied)
		read_identity(&both.memory, entry->method, code);
	if (known && known->method == entry->method && known->range.start == entry->range.start &&
	    known->range.end == entry->range.end &&
	    (!code->name || strcmp(code->name, known->code->name ?: "") == 0))
		return;
	mono_export_code(sink, code, origin, &both.memory);
}

/* Returns false if the record is unreadable. May take over `*copied`, which comes with `hit`. */
static bool table_add(struct jit_table *table, struct memory *memory, uint64_t domain,
		      uint64_t info, const struct rec_probe *hit, struct pieces **copied)
{
	struct peek peek = { memory, false };
	uint64_t method = peek_u64(&peek, info + JIT_INFO_METHOD);
	uint64_t start = peek_u64(&peek, info + JIT_INFO_CODE);
	uint32_t size = peek_u32(&peek, info + JIT_INFO_CODE_SIZE);
	uint32_t flags = peek_u32(&peek, info + JIT_INFO_FLAGS);

	if (peek.failed || size > CODE_BYTES_MAX || start + size < start)
		return false;
	if (!method || !size || flags & (1U << JIT_FROM_AOT | 1U << JIT_IS_INTERPRETED))
		return true;

	struct mono_code *code = xzalloc(sizeof(*code));
	struct jit_entry entry = { { start, start + size, domain, 0 }, code, method, NULL };
	code->start = start;
	code->size = size;
	if (flags >> JIT_IS_TRAMPOLINE & 1) {
		code->kind = MONO_CODE_TRAMPOLINE;
		code->name = peek_string(&peek, method + TRAMP_INFO_NAME);
		read_unwind_ops(table, memory, info, code);
	} else if (!(flags >> JIT_HAS_ARCH_INFO & 1) && size <= JUMP_TRAMPOLINE_BYTES_MAX) {
		/* mono_create_jump_trampoline() lists it under the method that it leads to. */
		code->kind = MONO_CODE_TRAMPOLINE;
		code->name = xstrdup("jump_trampoline");
	} else {
		read_unwind_ops(table, memory, info, code);
		code->epilog_size = read_epilog_size(memory, info, flags);
		read_seq_points(memory, info, code);
		if (!read_identity(memory, method, code) && copied)
			entry.copied = take_ptr(*copied);
	}

	struct jit_entry *known = (struct jit_entry *)code_map_find(&table->map, start);
	if (table->runtime->sink && !hit && !known &&
	    mono_export_awaits_file(&table->export, table->runtime->sink, code)) {
		mono_code_free(code);
		return false;
	}
	if (table->runtime->sink)
		table_export(table, memory, &entry, known, hit);
	entry.range.bytes = entry_bytes(&entry);

	/* A scan at a death may have been cut short, and must not undo what is known. */
	if (!copied && !code->name && known && known->method == method)
		mono_code_free(code);
	else
		code_map_add(&table->map, xmemdup(&entry, sizeof(entry)));
	return true;
}

/* Mono counts a new entry before it shifts the others, so a steady count means none was missed. */
static bool list_chunk(struct memory *memory, uint64_t chunk, address_list *infos)
{
	struct peek peek = { memory, false };
	uint64_t entries[JIT_CHUNK_ENTRIES_MAX];
	uint32_t count = peek_u32(&peek, chunk + JIT_CHUNK_COUNT);

	if (peek.failed || count > JIT_CHUNK_ENTRIES_MAX || infos->count >= CODE_MAP_MAX ||
	    !memory_read(memory, chunk + JIT_CHUNK_ENTRIES, entries, count * sizeof(*entries)))
		return false;
	for (uint32_t i = 0; i < count; i++)
		vec_push(infos, entries[i]);
	return peek_u32(&peek, chunk + JIT_CHUNK_COUNT) == count;
}

/* Lists a domain's records. False if that failed, or if Mono changed its table meanwhile. */
static bool list_domain(struct memory *memory, uint64_t domain, size_t *chunks_left,
			address_list *infos)
{
	struct peek peek = { memory, false };
	uint64_t list = peek_u64(&peek, domain + DOMAIN_JIT_TABLE);
	uint32_t count = list ? peek_u32(&peek, list + JIT_TABLE_CHUNK_COUNT) : 0;
	bool whole = count <= JIT_CHUNKS_MAX && count <= *chunks_left;

	infos->count = 0;
	for (uint64_t i = 0; i < count && i < JIT_CHUNKS_MAX && *chunks_left && !peek.failed; i++) {
		--*chunks_left;
		whole &=
			list_chunk(memory, peek_u64(&peek, list + JIT_TABLE_CHUNKS + 8 * i), infos);
	}
	return whole && peek_u64(&peek, domain + DOMAIN_JIT_TABLE) == list && !peek.failed;
}

static bool scan_domain(struct jit_table *table, struct memory *memory, uint64_t domain,
			size_t *chunks_left)
{
	address_list infos = { 0 };
	bool whole = false;

	for (int try = 0; try < SCAN_TRIES && *chunks_left && !whole; try++)
		whole = list_domain(memory, domain, chunks_left, &infos);
	vec_foreach(info, &infos)
		whole &= table_add(table, memory, domain, *info, NULL, NULL);
	vec_deinit(&infos);
	return whole;
}

bool jit_table_scan(struct jit_table *table, struct memory *memory)
{
	struct peek peek = { memory, false };
	uint64_t base = table->runtime->base;
	uint64_t count = peek_uint(&peek, base + table_build(table)->domain_count, 2);
	uint64_t list = peek_u64(&peek, base + table_build(table)->domain_list);
	size_t chunks_left = SCAN_CHUNKS_MAX;
	bool whole = count <= DOMAINS_MAX;

	if (table->runtime->sink)
		table_read_count(table, memory, 0);
	for (uint64_t i = 0; list && i < count && i < DOMAINS_MAX; i++) {
		uint64_t domain = peek_u64(&peek, list + 8 * i);

		if (domain && i == 0)
			table->root_domain = domain;
		if (domain)
			whole &= scan_domain(table, memory, domain, &chunks_left);
	}
	return whole && !peek.failed;
}

void jit_table_update(struct jit_table *table, const struct rec_probe *hit, struct pieces *copied)
{
	struct peek peek = { &copied->memory, false };
	uint64_t domain = hit->args[0], info = hit->args[1];

	table->root_domain = table->root_domain ?: domain;
	if (hit->purpose == MONO_SITE_CODE_ADDED)
		table_add(table, peek.memory, domain, info, hit, &copied);
	else if (hit->purpose == MONO_SITE_CODE_REMOVED)
		code_map_remove(&table->map, peek_u64(&peek, info + JIT_INFO_CODE));
	else if (hit->purpose == MONO_SITE_DOMAIN_FREED && domain != table->root_domain)
		code_map_remove_group(&table->map, domain);
	pieces_free(copied);
}

const struct mono_code *jit_table_find(struct jit_table *table, uint64_t address,
				       struct memory *files)
{
	struct jit_entry *entry = (struct jit_entry *)code_map_find(&table->map, address);

	if (entry && entry->copied) {
		struct memory_layers both = memory_layers_make(&entry->copied->memory, files);

		read_identity(&both.memory, entry->method, entry->code);
		pieces_free(take_ptr(entry->copied));
	}
	return entry ? entry->code : NULL;
}

struct listing {
	struct cached_memory cached;
	struct method_visitor *visitor;
};

static void entry_list(struct code_range *range, void *context)
{
	const struct jit_entry *entry = (struct jit_entry *)range;
	struct listing *listing = context;
	struct peek peek = { &listing->cached.memory, entry->code->kind != MONO_CODE_METHOD };
	uint64_t guard_address = entry->method + METHOD_NAME,
		 guard = peek_u64(&peek, guard_address);
	uint64_t class = peek_u64(&peek, entry->method + METHOD_CLASS);
	cleanup(freep) char *method = peek_string(&peek, guard_address);
	cleanup(freep) char *class_name = method ? mono_class_plain_name(peek.memory, class) : NULL;

	if (!class_name ||
	    (!entry->code->name && !read_identity(peek.memory, entry->method, entry->code)))
		return;
	class_name_to_slashes(class_name);
	listing->visitor->visit(listing->visitor,
				&(struct compiled_method){ class_name, method, entry->code->name,
							   range->start, guard_address, guard });
}

void jit_table_list_methods(struct jit_table *table, struct memory *memory,
			    struct method_visitor *visitor)
{
	struct listing listing = { cached_memory_make(memory), visitor };

	code_map_visit(&table->map, entry_list, &listing);
	cached_memory_deinit(&listing.cached);
}

void jit_table_init(const struct runtime *runtime, struct jit_table *ret)
{
	*ret = (struct jit_table){ .runtime = runtime, .map.free_entry = entry_free };
}

void jit_table_deinit(struct jit_table *table)
{
	code_map_deinit(&table->map);
}
