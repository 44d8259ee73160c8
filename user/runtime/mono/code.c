/* What JIT and AOT code have in common: wrapper kinds, and sequence points. */
#include "runtime/mono/code.h"

#include "base/alloc.h"
#include "base/cursor.h"

/* With a debugger attached, a method has points for its entry (at -1) and for its exit. */
#define EXIT_IL_OFFSET 0xffffff
#define POINT_FLAG_EXIT 2

static const char *const wrapper_kind_names[] = {
	[MONO_WRAPPER_DELEGATE_INVOKE] = "delegate-invoke",
	[MONO_WRAPPER_DELEGATE_BEGIN_INVOKE] = "delegate-begin-invoke",
	[MONO_WRAPPER_DELEGATE_END_INVOKE] = "delegate-end-invoke",
	[MONO_WRAPPER_RUNTIME_INVOKE] = "runtime-invoke",
	[MONO_WRAPPER_NATIVE_TO_MANAGED] = "native-to-managed",
	[MONO_WRAPPER_MANAGED_TO_NATIVE] = "managed-to-native",
	[MONO_WRAPPER_MANAGED_TO_MANAGED] = "managed-to-managed",
	[MONO_WRAPPER_REMOTING_INVOKE] = "remoting-invoke",
	[MONO_WRAPPER_REMOTING_INVOKE_WITH_CHECK] = "remoting-invoke-with-check",
	[MONO_WRAPPER_XDOMAIN_INVOKE] = "xdomain-invoke",
	[MONO_WRAPPER_XDOMAIN_DISPATCH] = "xdomain-dispatch",
	[MONO_WRAPPER_LDFLD] = "ldfld",
	[MONO_WRAPPER_STFLD] = "stfld",
	[MONO_WRAPPER_SYNCHRONIZED] = "synchronized",
	[MONO_WRAPPER_DYNAMIC_METHOD] = "dynamic-method",
	[MONO_WRAPPER_CASTCLASS] = "castclass",
	[MONO_WRAPPER_PROXY_ISINST] = "proxy_isinst",
	[MONO_WRAPPER_STELEMREF] = "stelemref",
	[MONO_WRAPPER_UNBOX] = "unbox",
	[MONO_WRAPPER_LDFLDA] = "ldflda",
	[MONO_WRAPPER_WRITE_BARRIER] = "write-barrier",
	[MONO_WRAPPER_OTHER] = "other",
	[MONO_WRAPPER_COMINTEROP_INVOKE] = "cominterop-invoke",
	[MONO_WRAPPER_COMINTEROP] = "cominterop",
	[MONO_WRAPPER_ALLOC] = "alloc",
};

void mono_code_free(struct mono_code *code)
{
	if (!code)
		return;
	free(code->name);
	free(code->assembly);
	free(code->mvid);
	free(code->unwind_ops);
	free(code->seq_points);
	free(code);
}

const char *mono_wrapper_kind_name(unsigned kind)
{
	return kind < ARRAY_SIZE(wrapper_kind_names) ? wrapper_kind_names[kind] : NULL;
}

/* A signed difference in zigzag form, to be added modulo 2^32. */
static uint32_t read_delta(struct cursor *points)
{
	uint32_t zigzag = cursor_uleb128(points);

	return (zigzag >> 1) ^ -(zigzag & 1);
}

static void read_point(struct cursor *points, bool has_debug_data, struct seq_point *point)
{
	point->il_offset += read_delta(points);
	point->native_offset += read_delta(points);
	if (!has_debug_data)
		return;

	if (cursor_uleb128(points) & POINT_FLAG_EXIT)
		point->il_offset = EXIT_IL_OFFSET;
	for (uint64_t successors = cursor_uleb128(points); successors && !points->failed;
	     successors--)
		cursor_uleb128(points);
}

bool mono_code_il_offset(const struct mono_code *code, uint32_t native_offset, uint32_t *ret)
{
	struct cursor points = cursor_make(code->seq_points, code->seq_points_size);
	struct seq_point point = { 0 };
	uint32_t il_offset = EXIT_IL_OFFSET;

	/*
	 * The points are not always in order of address. Mono stops at the first that is too far,
	 * and compares as signed, which passes over those in dead code, at offset -1.
	 */
	while (cursor_left(&points)) {
		read_point(&points, code->seq_points_have_debug_data, &point);
		if ((int32_t)point.native_offset > (int64_t)native_offset)
			break;
		il_offset = point.il_offset;
	}
	if (points.failed || il_offset >= EXIT_IL_OFFSET)
		return false;
	*ret = il_offset;
	return true;
}

/* Of the statements at one address, only the last has any code. */
static int point_compare(const void *left, const void *right)
{
	const struct seq_point *a = left, *b = right;

	if (a->native_offset != b->native_offset)
		return a->native_offset > b->native_offset ? 1 : -1;
	return (a->il_offset > b->il_offset) - (a->il_offset < b->il_offset);
}

void mono_code_list_points(const struct mono_code *code, seq_point_list *points)
{
	struct cursor cursor = cursor_make(code->seq_points, code->seq_points_size);
	struct seq_point point = { 0 };

	while (cursor_left(&cursor)) {
		read_point(&cursor, code->seq_points_have_debug_data, &point);
		if (!cursor.failed && point.native_offset < code->size &&
		    point.il_offset < EXIT_IL_OFFSET)
			vec_push(points, point);
	}
	if (points->count)
		qsort(points->items, points->count, sizeof(point), point_compare);
}
