/* Names of methods and classes, read from Mono's structures. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <string.h>

#include "base/strbuf.h"
#include "heap.h"
#include "runtime/mono/code.h"
#include "runtime/mono/names.h"

#define RICH_NAME                                                                         \
	"Shop.Cart/Line:Add<string, T> (int&,byte*,Shop.Cart[],Shop.Cart[,,],Shop.Map`2<" \
	"int, Shop.Cart/Line>,!!1,*())"

static void check_name(char *name, const char *expected)
{
	assert_string_equal(name ?: "(none)", expected);
	free(name);
}

static uint64_t make_arguments(struct heap *heap, const uint64_t *types, size_t count)
{
	uint64_t instance = heap_words(heap, GENERIC_INST_TYPES, types, count);

	/* The bit above the count says that the instance is open. */
	heap_put_u32(heap, instance + GENERIC_INST_COUNT, count | (GENERIC_INST_COUNT_MASK + 1));
	return instance;
}

static uint64_t make_instance(struct heap *heap, uint64_t class, const uint64_t *types,
			      size_t count)
{
	uint64_t arguments = make_arguments(heap, types, count);

	return heap_type(heap, ELEMENT_GENERICINST, heap_words(heap, 0, WORDS(class, arguments)));
}

static uint64_t make_parameter(struct heap *heap, enum element_type element, uint16_t number,
			       uint64_t name)
{
	uint64_t parameter = heap_words(heap, TYPE_PARAMETER_NAME, WORDS(name));

	heap_put(heap, parameter + TYPE_PARAMETER_NUMBER, number, 2);
	return heap_type(heap, element, parameter);
}

static uint64_t make_rich_method(struct heap *heap)
{
	uint64_t cart = heap_mono_class(heap, "Shop", "Cart"),
		 line = heap_mono_class(heap, "", "Line");
	uint64_t map = heap_mono_class(heap, "Shop", "Map`2");
	uint64_t number = heap_type(heap, ELEMENT_I4, 0), by_ref = heap_type(heap, ELEMENT_I4, 0);
	uint64_t parameters[7] = { by_ref };

	parameters[1] = heap_type(heap, ELEMENT_PTR, heap_type(heap, ELEMENT_U1, 0));
	parameters[2] = heap_type(heap, ELEMENT_SZARRAY, cart);
	parameters[3] = heap_type(heap, ELEMENT_ARRAY, heap_words(heap, 0, WORDS(cart, 3)));
	parameters[4] = make_instance(heap, map, WORDS(number, line + CLASS_TYPE));
	parameters[5] = make_parameter(heap, ELEMENT_MVAR, 1, 0);
	parameters[6] = heap_type(heap, ELEMENT_FNPTR, 0);

	uint64_t method = heap_method(heap, line, "Add", parameters, ARRAY_SIZE(parameters));
	uint64_t text = heap_type(heap, ELEMENT_STRING, 0);
	uint64_t named = make_parameter(heap, ELEMENT_VAR, 0, heap_text(heap, "T"));

	heap_put_u64(heap, line + CLASS_NESTED_IN, cart);
	heap_put(heap, by_ref + TYPE_FLAGS, TYPE_IS_BYREF, 1);
	heap_put_u32(heap, method + METHOD_FLAGS, 1U << METHOD_IS_INFLATED);
	heap_put_u64(heap, method + METHOD_INFLATED_ARGUMENTS,
		     make_arguments(heap, WORDS(text, named)));
	return method;
}

static void test_every_kind_of_type_is_spelt(void **state)
{
	cleanup(heap_freep) struct heap *heap = heap_new();

	(void)state;
	check_name(mono_method_name(heap->memory, make_rich_method(heap)), RICH_NAME);
	check_name(mono_class_name(heap->memory, heap_mono_class(heap, "", "Program")), "Program");
}

static void test_a_wrapper_has_its_prefix(void **state)
{
	cleanup(heap_freep) struct heap *heap = heap_new();
	uint64_t method = heap_method(heap, heap_mono_class(heap, "Os", "Libc"), "abort", NULL, 0);

	(void)state;
	heap_put_u32(heap, method + METHOD_FLAGS,
		     MONO_WRAPPER_MANAGED_TO_NATIVE << METHOD_WRAPPER_SHIFT);
	check_name(mono_method_name(heap->memory, method),
		   "(wrapper managed-to-native) Os.Libc:abort ()");
	heap_put_u32(heap, method + METHOD_FLAGS, METHOD_WRAPPER_MASK << METHOD_WRAPPER_SHIFT);
	assert_null(mono_method_name(heap->memory, method));
}

static void test_a_missing_byte_never_gives_a_wrong_name(void **state)
{
	cleanup(heap_freep) struct heap *heap = heap_new();
	uint64_t method = make_rich_method(heap);
	unsigned lost = 0;

	(void)state;
	for (size_t at = 0; at < heap->used; at++) {
		cleanup(pieces_freep) struct pieces *rest = heap_without(heap, HEAP_BASE + at, 1);
		cleanup(freep) char *name = mono_method_name(&rest->memory, method);

		assert_string_equal(name ?: RICH_NAME, RICH_NAME);
		lost += !name;
	}
	assert_in_range(lost, 300, heap->used - 300);
}

static void test_cycles_have_no_name(void **state)
{
	cleanup(heap_freep) struct heap *heap = heap_new();
	uint64_t nested = heap_mono_class(heap, "", "Nested"),
		 array = heap_mono_class(heap, "", "Array");

	(void)state;
	heap_put_u64(heap, nested + CLASS_NESTED_IN, nested);
	assert_null(mono_class_name(heap->memory, nested));
	heap_put(heap, array + CLASS_TYPE + TYPE_ELEMENT, ELEMENT_SZARRAY, 1);
	assert_null(mono_class_name(heap->memory, array));
}

static void test_a_type_that_doubles_at_each_level_has_no_name(void **state)
{
	cleanup(heap_freep) struct heap *heap = heap_new();
	uint64_t pair = heap_mono_class(heap, "", "Pair`2"), type = heap_type(heap, ELEMENT_I4, 0);

	(void)state;
	for (int level = 0; level < 50; level++)
		type = make_instance(heap, pair, WORDS(type, type));
	assert_null(mono_method_name(heap->memory, heap_method(heap, pair, "Run", WORDS(type))));
}

static void test_damaged_heaps_give_a_bounded_name_or_none(void **state)
{
	cleanup(heap_freep) struct heap *heap = heap_new();
	uint64_t method = make_rich_method(heap);
	struct fuzz fuzz = { .state = 1 };
	unsigned named = 0;

	(void)state;
	for (int round = 0; round < 3000; round++) {
		cleanup(pieces_freep) struct pieces *damaged = heap_damaged(heap, &fuzz);
		cleanup(freep) char *name = mono_method_name(&damaged->memory, method);

		if (name)
			assert_in_range(strlen(name), strlen(": ()"), STRBUF_MAX - 1);
		named += !!name;
	}
	assert_in_range(named, 30, 2900);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_every_kind_of_type_is_spelt),
		cmocka_unit_test(test_a_wrapper_has_its_prefix),
		cmocka_unit_test(test_a_missing_byte_never_gives_a_wrong_name),
		cmocka_unit_test(test_cycles_have_no_name),
		cmocka_unit_test(test_a_type_that_doubles_at_each_level_has_no_name),
		cmocka_unit_test(test_damaged_heaps_give_a_bounded_name_or_none),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
