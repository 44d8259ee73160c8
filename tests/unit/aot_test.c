/*
 * AOT images against three accounts that the reader does not use: what the running Mono says of
 * each address, and the symbol table and DWARF frames that the AOT compiler writes for debuggers.
 */
#include <ctype.h>
#include <dwarf.h>
#include <elfutils/libdw.h>
#include <errno.h>
#include <gelf.h>
#include <inttypes.h>

#include "base/cursor.h"
#include "base/strbuf.h"
#include "base/vec.h"
#include "ecma/metadata.h"
#include "fixture.h"
#include "fuzz.h"
#include "runtime/mono/aot_file.h"

#define CFA_MONO_ADVANCE_TO_EPILOG 0x1c
#define DWARF_RSP 7
#define OPCODE_RET 0xc3

struct loaded {
	struct fixture file;
	struct assembly *assembly;
};

/* An open image and the assemblies that it has asked for. */
struct subject {
	const char *runtime;
	bool without_assemblies;
	struct fuzz *fuzz; /* damages the sample's assembly */
	struct fixture file;
	Elf *elf;
	struct aot_image *image;
	VEC(struct loaded) assemblies;
};

static struct assembly *resolve(void *context, const char *name, const char *mvid)
{
	static const char *const files[][2] = {
		{ "Sample", "Sample.exe" },
		{ "mcs", "framework/mcs.exe" },
		{ "mscorlib", "framework/mscorlib.dll" },
		{ "System", "framework/System.dll" },
		{ "System.Core", "framework/System.Core.dll" },
		{ "System.Xml", "framework/System.Xml.dll" },
	};
	struct subject *subject = context;

	(void)mvid;
	for (size_t i = 0; !subject->without_assemblies && i < ARRAY_SIZE(files); i++) {
		if (strcmp(name, files[i][0]) != 0)
			continue;

		struct loaded loaded = { .file = fixture_load(subject->runtime, files[i][1]) };

		if (subject->fuzz && i == 0)
			fuzz_damage(subject->fuzz, loaded.file.data, loaded.file.size, 20);
		assembly_open(loaded.file.data, loaded.file.size, &loaded.assembly);
		vec_push(&subject->assemblies, loaded);
		return loaded.assembly;
	}
	return NULL;
}

static int subject_open_bytes(struct subject *subject, uint8_t *data, size_t size)
{
	subject->elf = elf_memory((char *)data, size);
	return aot_image_open(subject->elf, data, size, resolve, subject, &subject->image);
}

static void subject_open(struct subject *subject, const char *name)
{
	subject->file = fixture_load(subject->runtime, name);
	assert_int_equal(subject_open_bytes(subject, subject->file.data, subject->file.size), 0);
}

static void subject_close(struct subject *subject)
{
	aot_image_free(subject->image);
	elf_end(subject->elf);
	if (subject->file.data)
		fixture_unload(&subject->file);
	vec_foreach(loaded, &subject->assemblies) {
		assembly_free(loaded->assembly);
		fixture_unload(&loaded->file);
	}
	vec_deinit(&subject->assemblies);
}

static struct mono_code *must_find(const struct subject *subject, uint64_t address)
{
	struct mono_code *code = NULL;

	assert_int_equal(aot_image_find(subject->image, address, &code), 0);
	return code;
}

/* A line of the listing that Oracle.cs prints. */
static char *describe(const struct mono_code *code)
{
	char il_text[16] = "-";
	uint32_t il_offset;

	if (mono_code_il_offset(code, code->size / 2, &il_offset))
		snprintf(il_text, sizeof(il_text), "%x", il_offset);
	return xasprintf("%" PRIx64 "\t%x\t%x\t%s\t%s\t%s\t%s\n", code->start, code->size,
			 code->token, code->mvid ?: "-", code->assembly ?: "-", code->name ?: "-",
			 il_text);
}

static void check_listing(const char *runtime, const char *image, const char *name)
{
	cleanup(subject_close) struct subject subject = { .runtime = runtime };
	cleanup(fclosep) FILE *listing = fixture_open(runtime, name);
	cleanup(freep) char *expected = NULL;
	size_t capacity = 0;
	unsigned count = 0;

	subject_open(&subject, image);
	for (; getline(&expected, &capacity, listing) > 0; count++) {
		char *rest;
		uint64_t start = strtoull(expected, &rest, 16);
		uint64_t last = start + strtoull(rest, NULL, 16) - 1;
		cleanup(mono_code_freep) struct mono_code *code =
			must_find(&subject, count % 2 ? start : last);
		cleanup(freep) char *actual = describe(code);

		assert_string_equal(actual, expected);
	}
	print_message("%s: %u methods are as Mono describes them\n", image, count);
	assert_true(count > 20);
}

static void stripped_sample_is_as_mono_says(void **state)
{
	check_listing(fixture_require(state), "Sample.stripped.so", "Sample.exe.aot");
}

static void shipped_images_are_as_mono_says(void **state)
{
	const char *runtime = fixture_require(state);

	fixture_require_file(runtime, "mscorlib.dll.aot");
	fixture_require_file(runtime, "mcs.exe.aot");
	check_listing(runtime, "mscorlib.dll.so", "mscorlib.dll.aot");
	check_listing(runtime, "mcs.exe.so", "mcs.exe.aot");
}

struct function {
	const char *symbol;
	uint64_t address;
};

typedef VEC(struct function) function_list;

static void function_list_deinit(function_list *functions)
{
	vec_deinit(functions);
}

/* The methods and PLT entries in the symbol table. */
static function_list list_functions(Elf *elf)
{
	function_list functions = { 0 };
	GElf_Shdr header;
	GElf_Sym symbol;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		if (!gelf_getshdr(section, &header) || header.sh_type != SHT_SYMTAB)
			continue;
		for (int i = 0; gelf_getsym(elf_getdata(section, NULL), i, &symbol); i++) {
			const char *name = elf_strptr(elf, header.sh_link, symbol.st_name);

			if (GELF_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_size &&
			    strncmp(name, "mono_aot_", 9) != 0)
				vec_push(&functions, (struct function){ name, symbol.st_value });
		}
	}
	assert_true(functions.count > 50);
	return functions;
}

/* The compiler's symbol for a full name. A clash adds "_0", "_1" and so on. */
static void assert_symbol_spells(const char *symbol, const char *name)
{
	struct strbuf flat = { 0 };

	for (const char *at = name; *at; at++) {
		if (!strcmp(at, " ()"))
			break;
		if (!strchr("()>", *at) && !(at > name && !strncmp(at - 1, ", ", 2)))
			strbuf_add(&flat, "%c", isalnum(*at) ? *at : '_');
	}
	if (strncmp(symbol, flat.text, flat.length) != 0 ||
	    symbol[flat.length + strspn(symbol + flat.length, "_0123456789")])
		fail_msg("%s is not the symbol for %s", symbol, name);
}

/* An instance of another assembly's generic method has that assembly's token, not the caller's. */
static void assert_token_names(const struct subject *subject, const struct mono_code *code)
{
	const struct metadata *metadata = NULL;

	for (size_t i = 0; i < subject->assemblies.count; i++)
		if (!strcmp(assembly_mvid(subject->assemblies.items[i].assembly), code->mvid))
			metadata = assembly_metadata(subject->assemblies.items[i].assembly);
	assert_non_null(metadata);

	uint32_t owner = metadata_method_owner(metadata, code->token);

	assert_non_null(strstr(code->name, metadata_cell_string(metadata, owner, TYPE_DEF_NAME)));
	assert_non_null(
		strstr(code->name, metadata_cell_string(metadata, code->token, METHOD_DEF_NAME)));
}

/* Mono cannot describe most wrappers by address, but their symbols hold their names. */
static void wrappers_and_plt_match_symbols(void **state)
{
	cleanup(subject_close) struct subject subject = { .runtime = fixture_require(state) };
	const char *const plt_prefix = "PLT entry for ";
	unsigned counts[3] = { 0 };

	subject_open(&subject, "Sample.full.so");

	cleanup(function_list_deinit) function_list functions = list_functions(subject.elf);

	vec_foreach(function, &functions) {
		cleanup(mono_code_freep) struct mono_code *code =
			must_find(&subject, function->address);
		const char *symbol = function->symbol;
		const char *name = code->name;

		assert_int_equal(code->start, function->address);
		if (!name) {
			/* Named after its target, which the image does not record. */
			assert_non_null(strstr(symbol, "_invoke_bound_"));
			continue;
		}
		if (code->kind == MONO_CODE_TRAMPOLINE) {
			assert_int_equal(strncmp(name, plt_prefix, strlen(plt_prefix)), 0);
			name += strlen(plt_prefix);
			symbol += strlen(strstr(symbol, "plt__icall_native_") ? "plt__icall_native_"
									      : "plt_");
			if (!strncmp(name, "a ", 2))
				continue;
		} else {
			assert_int_equal(code->kind == MONO_CODE_WRAPPER,
					 !strncmp(symbol, "wrapper_", 8));
			assert_int_equal(code->kind == MONO_CODE_WRAPPER, !code->token);
		}
		if (code->kind == MONO_CODE_METHOD)
			assert_token_names(&subject, code);
		assert_symbol_spells(symbol, name);
		counts[code->kind]++;
	}
	assert_true(counts[MONO_CODE_METHOD] > 50 && counts[MONO_CODE_WRAPPER] > 15 &&
		    counts[MONO_CODE_TRAMPOLINE] > 50);
}

struct frame_rule {
	uint64_t offset; /* in the code */
	uint64_t cfa_register;
	uint64_t cfa_offset;
};

/* Runs unwind ops up to `last`, or to their end. */
static void run_unwind_ops(struct cursor *ops, uint8_t last, struct frame_rule *rule)
{
	for (uint8_t op; cursor_left(ops) && (op = cursor_u8(ops)) != last;) {
		if (op == DW_CFA_def_cfa || op == DW_CFA_def_cfa_register)
			rule->cfa_register = cursor_uleb128(ops);
		if (op == DW_CFA_def_cfa || op == DW_CFA_def_cfa_offset)
			rule->cfa_offset = cursor_uleb128(ops);
		if (op == DW_CFA_same_value || (op & 0xc0) == DW_CFA_offset)
			cursor_uleb128(ops);
		if ((op & 0xc0) == DW_CFA_advance_loc)
			rule->offset += op & 0x3f;
		if (op >= DW_CFA_advance_loc1 && op <= DW_CFA_advance_loc4)
			rule->offset += cursor_uint(ops, 1U << (op - DW_CFA_advance_loc1));
	}
}

/* Mono's DWARF puts the epilog straight after the prolog, so the machine code judges that part. */
static void check_method_frame(const struct mono_code *code, Dwarf *dwarf,
			       const struct aot_file *layout)
{
	struct cursor ops = cursor_make(code->unwind_ops, code->unwind_size);
	struct frame_rule rule = { 0 };
	cleanup(freep) Dwarf_Frame *frame = NULL;
	Dwarf_Op *expected;
	size_t count;

	run_unwind_ops(&ops, CFA_MONO_ADVANCE_TO_EPILOG, &rule);
	assert_int_equal(
		dwarf_cfi_addrframe(dwarf_getcfi(dwarf), code->start + rule.offset, &frame), 0);
	assert_int_equal(dwarf_frame_cfa(frame, &expected, &count), 0);
	assert_int_equal(rule.cfa_register, expected->number);
	assert_int_equal(rule.cfa_offset, expected->number2);

	rule.offset = code->size - code->epilog_size;
	run_unwind_ops(&ops, DW_CFA_restore_state, &rule);
	assert_int_equal(aot_file_at(layout, code->start + rule.offset - 1).data[0], OPCODE_RET);
}

static void check_stub_frame(const struct mono_code *code)
{
	struct cursor ops = cursor_make(code->unwind_ops, code->unwind_size);
	struct frame_rule rule = { 0 };

	run_unwind_ops(&ops, CFA_MONO_ADVANCE_TO_EPILOG, &rule);
	assert_int_equal(rule.cfa_register, DWARF_RSP);
	assert_int_equal(rule.cfa_offset, 8);
}

static void unwind_ops_match_dwarf_and_code(void **state)
{
	cleanup(subject_close) struct subject subject = { .runtime = fixture_require(state) };
	cleanup(aot_file_deinit) struct aot_file layout = { 0 };

	subject_open(&subject, "Sample.full.so");
	assert_int_equal(aot_file_init(&layout, subject.elf, subject.file.data, subject.file.size),
			 0);

	cleanup(function_list_deinit) function_list functions = list_functions(subject.elf);
	Dwarf *dwarf = dwarf_begin_elf(subject.elf, DWARF_C_READ, NULL);

	vec_foreach(function, &functions) {
		cleanup(mono_code_freep) struct mono_code *code =
			must_find(&subject, function->address);

		if (code->kind == MONO_CODE_TRAMPOLINE)
			check_stub_frame(code);
		else
			check_method_frame(code, dwarf, &layout);
	}
	dwarf_end(dwarf);
}

/* Methods of value types have one: `add $16, %rdi`, and a jump to the method that follows. */
static void unbox_trampolines_are_found(void **state)
{
	static const uint8_t unbox[] = { 0x48, 0x83, 0xc7, 0x10, 0xe9 };
	cleanup(subject_close) struct subject subject = { .runtime = fixture_require(state) };
	cleanup(aot_file_deinit) struct aot_file layout = { 0 };

	subject_open(&subject, "Sample.full.so");
	assert_int_equal(aot_file_init(&layout, subject.elf, subject.file.data, subject.file.size),
			 0);

	struct cursor text = aot_file_at(&layout, layout.info.code_start);
	const uint8_t *first = memmem(text.data, text.size, unbox, sizeof(unbox));

	assert_non_null(first);

	uint64_t start = layout.info.code_start + (first - text.data);
	cleanup(mono_code_freep) struct mono_code *code = must_find(&subject, start + 4);

	assert_int_equal(code->start, start);
	assert_string_equal(code->name, "unbox trampoline");
	check_stub_frame(code);
}

static void missing_assembly_costs_only_the_name(void **state)
{
	const char *runtime = fixture_require(state);
	cleanup(subject_close) struct subject whole = { .runtime = runtime };
	cleanup(subject_close) struct subject bare = { .runtime = runtime,
						       .without_assemblies = true };
	unsigned own = 0;

	subject_open(&whole, "Sample.exe.so");
	subject_open(&bare, "Sample.exe.so");

	cleanup(function_list_deinit) function_list functions = list_functions(whole.elf);

	vec_foreach(function, &functions) {
		cleanup(mono_code_freep) struct mono_code *expected =
			must_find(&whole, function->address);
		cleanup(mono_code_freep) struct mono_code *actual =
			must_find(&bare, function->address);

		if (expected->kind != MONO_CODE_METHOD)
			continue;
		assert_null(actual->name);
		assert_int_equal(actual->size, expected->size);
		assert_int_equal(actual->unwind_size, expected->unwind_size);
		assert_int_equal(actual->seq_points_size, expected->seq_points_size);
		assert_true(!actual->token || actual->token == expected->token);
		own += actual->token && !strcmp(actual->assembly, "Sample");
	}
	assert_true(own > 20);
}

static void other_files_and_versions_are_refused(void **state)
{
	const char *runtime = fixture_require(state);
	cleanup(fixture_unload) struct fixture file = fixture_load(runtime, "Sample.stripped.so");
	cleanup(subject_close) struct subject known = { .runtime = runtime };
	cleanup(subject_close) struct subject newer = { .runtime = runtime };
	cleanup(subject_close) struct subject plain = { .runtime = runtime };
	cleanup(aot_file_deinit) struct aot_file layout = { 0 };
	struct mono_code *code;
	uint32_t version;

	assert_int_equal(subject_open_bytes(&known, file.data, file.size), 0);
	assert_int_equal(aot_image_find(known.image, 0, &code), -ENOENT);
	assert_int_equal(aot_image_find(known.image, UINT64_MAX, &code), -ENOENT);
	assert_int_equal(aot_file_init(&layout, known.elf, file.data, file.size), 0);

	struct cursor info =
		aot_file_at(&layout, aot_file_export(&layout, "mono_aot_file_info")->address);

	file.data[info.data - file.data] = 185;
	assert_int_equal(subject_open_bytes(&newer, file.data, file.size), -EPROTONOSUPPORT);
	assert_int_equal(aot_file_version(newer.elf, file.data, file.size, &version), 0);
	assert_int_equal(version, 185);

	*(char *)memmem(file.data, file.size, "mono_aot_file_info", 18) = 'x';
	assert_int_equal(subject_open_bytes(&plain, file.data, file.size), -ENOENT);
}

/* Returns how many of the functions still have a name. */
static unsigned probe(const struct subject *subject, const function_list *functions)
{
	unsigned named = 0;

	for (size_t i = 0; i < functions->count; i++) {
		cleanup(mono_code_freep) struct mono_code *code = NULL;
		uint64_t address = functions->items[i].address;

		if (aot_image_find(subject->image, address, &code))
			continue;
		assert_true(address - code->start < code->size);
		assert_true(code->epilog_size <= code->size);
		named += code->name != NULL;
	}
	return named;
}

static void damaged_images(void **state)
{
	const char *runtime = fixture_require(state);
	cleanup(subject_close) struct subject original = { .runtime = runtime };
	cleanup(aot_file_deinit) struct aot_file layout = { 0 };
	struct fuzz fuzz = { .state = 6 };
	unsigned refused = 0;
	unsigned named = 0;

	subject_open(&original, "Sample.full.so");
	assert_int_equal(
		aot_file_init(&layout, original.elf, original.file.data, original.file.size), 0);

	cleanup(function_list_deinit) function_list functions = list_functions(original.elf);

	for (int round = 0; round < 100; round++) {
		size_t size;
		cleanup(freep) uint8_t *data =
			fuzz_mutate(&fuzz, original.file.data, original.file.size, &size);
		cleanup(subject_close) struct subject subject = { .runtime = runtime,
								  .fuzz = round % 2 ? &fuzz
										    : NULL };

		/* Most of the file is DWARF, so aim at what is loaded. */
		vec_foreach(segment, &layout.segments) {
			size_t offset = segment->bytes.data - original.file.data;

			if (offset + segment->bytes.size <= size)
				fuzz_damage(&fuzz, data + offset, segment->bytes.size,
					    segment->bytes.size / 200);
		}
		if (subject_open_bytes(&subject, data, size))
			refused++;
		else
			named += probe(&subject, &functions);
	}
	assert_true(refused && named);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		FIXTURE_TESTS(stripped_sample_is_as_mono_says),
		FIXTURE_TESTS(shipped_images_are_as_mono_says),
		FIXTURE_TESTS(wrappers_and_plt_match_symbols),
		FIXTURE_TESTS(unwind_ops_match_dwarf_and_code),
		FIXTURE_TESTS(unbox_trampolines_are_found),
		FIXTURE_TESTS(missing_assembly_costs_only_the_name),
		FIXTURE_TESTS(other_files_and_versions_are_refused),
		FIXTURE_TESTS(damaged_images),
	};

	elf_version(EV_CURRENT);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
