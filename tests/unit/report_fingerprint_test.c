/* Which crashes count as one bug. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <string.h>

#include "base/json.h"
#include "report/fingerprint.h"
#include "report_samples.h"

#define FAULT "'kind': 'fault', 'signal': 'SIGSEGV'"
#define ABORT "'kind': 'abort'"
#define OVERFLOW "'kind': 'stack-overflow'"
#define OOM "'kind': 'out-of-memory'"
#define OOM_REPORT "libjvm.so!report_java_out_of_memory(char const*);"
#define LIST_GROWS                                                                              \
	OOM_REPORT "libjvm.so!A;libjvm.so!B;libjvm.so!C;libjvm.so!D;libjvm.so!E;stub;"          \
		   "@java.util.Arrays.copyOf;@java.util.A.grow;@java.util.A.a;@java.util.A.b;@" \
		   "java.util.A.c;"
#define KILLED "'kind': 'killed', 'signal': 'SIGKILL'"
#define THROWN "'kind': 'unhandled-exception', 'exception_type': "

/* Takes both reports. */
static bool same_reports(json_t *left, json_t *right)
{
	report_add_fingerprint(left);
	report_add_fingerprint(right);

	bool same = strcmp(json_get_text(left, "fingerprint"),
			   json_get_text(right, "fingerprint")) == 0;
	json_decref(left);
	json_decref(right);
	return same;
}

static bool same_stacks(const char *cause, const char *left, const char *right)
{
	return same_reports(sample_crash(cause, left), sample_crash(cause, right));
}

static bool same_causes(const char *left, const char *right)
{
	return same_reports(sample_crash(left, "@A:F ()"), sample_crash(right, "@A:F ()"));
}

/* Stored fingerprints are compared with new ones, so a change needs a new version number. */
static void test_value_is_stable(void **state)
{
	cleanup(json_decrefp) json_t *report = sample_load();
	cleanup(freep) char *stored = xstrdup(json_get_text(report, "fingerprint"));

	(void)state;
	json_object_del(report, "fingerprint");
	report_add_fingerprint(report);
	assert_string_equal(json_get_text(report, "fingerprint"), stored);
}

static void test_addresses_lines_and_tokens_do_not_count(void **state)
{
	json_t *moved = sample_load(), *frame;
	json_t *frames =
		json_object_get(json_array_get(json_object_get(moved, "threads"), 0), "frames");
	size_t i;

	(void)state;
	json_array_foreach(frames, i, frame)
		json_object_update_new(
			frame, sample_parse("{'address': '0x1', 'offset': '0x2', 'line': 3, "
					    "'module_offset': '0x4', 'token': '0x5', 'il_offset': "
					    "'0x6', 'mvid': '7'}"));
	assert_true(same_reports(sample_load(), moved));
}

static void test_one_bug(void **state)
{
	static const char *const cases[][3] = {
		{ FAULT, "~a!inner;a!f;a!main", "a!f;a!main" },
		{ FAULT, "a!f.isra.0;a!g.cold;a!main", "a!f;a!g;a!main" },
		{ FAULT, "a!f(int) [clone .part.0];a!f(int);a!main", "a!f(int);a!main" },
		{ FAULT, "a!g::{lambda()#1}::operator()()", "a!g::{lambda()#12}::operator()()" },
		{ FAULT, "@A/<M>c__AnonStorey0:<>m__1 ()", "@A/<M>c__AnonStoreyB:<>m__2 ()" },
		{ FAULT, "@A/<>c__DisplayClass3_0:<M>b__0 ()",
		  "@A/<>c__DisplayClass4_1:<M>b__1 ()" },
		{ FAULT, "libc.so.6+0x10;a!f;a!main", "libc.so.6!__strlen_avx2;a!f;a!main" },
		{ FAULT, "a!f;a!f;a!f;a!f;a!f;a!f;a!main", "a!f;a!main" },
		{ FAULT, "a!f;a+0x10;a!main", "a!f;a+0x20;a!main" },
		{ FAULT, "@A:F ();mono+0x10;mono!mono_main", "@A:F ();mono!do_invoke" },
		{ ABORT, "libc.so.6+0x10;libc.so.6!abort;a!f", "a+0x10;a!raise;a!abort;a!f" },
		{ OVERFLOW, "a!leaf;3x900*a!f;a!g;a!h;gap;a!main", "a!h;3x800*a!g;a!h;a!f;a!g" },
		{ OVERFLOW, "a+0x1;2x900*a+0x10;a+0x20", "a+0x2;2x900*a+0x20;a+0x10" },
		{ OVERFLOW, "a!f;a!g;a!f;a!f;a!g;a!g;a!f;a!g;a!main", "2x900*a!g;a!f" },
		{ FAULT, "a!f;@a.B.f;~@a.B.g;~@a.B.h;@a.B.main",
		  "a!f;@a.B.f;@a.B.g;@a.B.h;@a.B.main" },
		{ FAULT, "libjvm.so!Unsafe_PutInt;@jdk.internal.misc.Unsafe.putInt;@a.B.f",
		  "~@sun.misc.Unsafe.putInt;@a.B.f" },
		{ FAULT, "@a.B.lambda$f$0;?@a.B$$Lambda/0x7f10.run;@a.B.f",
		  "@a.B.lambda$f$12;@a.B.f" },
		{ FAULT, "@a.B.f;@a.B$$Lambda$1/834600351.run", "@a.B.f;@a.B$$Lambda$7/99.run" },
		{ FAULT, "@a.Made/0x00007f3c01000a00.f", "@a.Made/0x00007fe8b4003c00.f" },
		{ FAULT, "@a.B$$SpringCGLIB$$1f.f;@a.B$ByteBuddy$xY1.g",
		  "@a.B$$SpringCGLIB$$e0.f;@a.B$ByteBuddy$Qq.g" },
		{ FAULT, "@a.B.f;@com.sun.proxy.$Proxy3.f", "@a.B.f;@com.sun.proxy.$Proxy41.f" },
		{ FAULT, "@a.B.f;@sun.reflect.NativeMethodAccessorImpl.invoke0;@a.B.g",
		  "@a.B.f;@sun.reflect.GeneratedMethodAccessor4.invoke;@a.B.g" },
		{ OOM,
		  OOM_REPORT
		  "libjvm.so!InterpreterRuntime::newarray;@java.util.Arrays.copyOf;@a.B.f",
		  OOM_REPORT "libjvm.so!OptoRuntime::new_array_C;stub;@a.B.f" },
		{ OVERFLOW, "2x900*@a.B.f;@a.B.g", "2x800*~@a.B.g;@a.B.f" },
		{ KILLED, "a!f", "a!g" },
		{ ABORT ", 'sender': {'pid': 7}", "a!f", "a!g" },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		if (!same_stacks(cases[i][0], cases[i][1], cases[i][2]))
			fail_msg("%s differs from %s", cases[i][1], cases[i][2]);
	assert_true(same_causes(THROWN "'E', 'message': 'a'", THROWN "'E', 'message': 'b'"));
	assert_true(same_causes(FAULT ", 'address': '0x1'", FAULT ", 'address': '0x2'"));
}

static void test_two_bugs(void **state)
{
	static const char *const cases[][3] = {
		{ FAULT, "a!f;a!main", "a!g;a!main" },
		{ FAULT, "a!main", "b!main" },
		{ FAULT, "a+0x10;a+0x90", "a+0x20;a+0x90" },
		{ FAULT, "lib.so!f;a+0x10", "lib.so!f;a+0x20" },
		{ FAULT, "@A:F (int)", "@A:F (string)" },
		{ ABORT, "libc.so.6+0x1;libc.so.6!abort;a!die;a!f",
		  "libc.so.6+0x1;libc.so.6!abort;a!die;a!g" },
		{ ABORT, "m+0x1;m+0x2;m+0x3;m+0x4;m+0x5;m+0x6",
		  "m+0x1;m+0x2;m+0x3;m+0x4;m+0x5;m+0x7" },
		{ ABORT ", 'sender': {'pid': 48211}", "a!f", "a!g" },
		{ OVERFLOW, "1x900*a!f;a!main", "1x900*a!g;a!main" },
		{ OVERFLOW, "a!f;a!main", "a!g;a!main" },
		{ FAULT, "a!f;~@a.B.f;@a.B.main", "a!f;~@a.B.g;@a.B.main" },
		{ FAULT, "libjvm.so!Unsafe_PutInt;@sun.misc.Unsafe.putInt;@a.B.f",
		  "libjvm.so!Unsafe_PutInt;@sun.misc.Unsafe.putInt;@a.B.g" },
		{ OOM, LIST_GROWS "@a.B.f", LIST_GROWS "@a.B.g" },
		{ OOM, LIST_GROWS "@java.lang.Thread.run",
		  OOM_REPORT "@java.lang.ref.Finalizer.run" },
		{ FAULT, "libjvm.so!f;libjvm.so!Thread::call_run",
		  "libjvm.so!g;libjvm.so!Thread::call_run" },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		if (same_stacks(cases[i][0], cases[i][1], cases[i][2]))
			fail_msg("%s equals %s", cases[i][1], cases[i][2]);
	assert_false(same_causes(THROWN "'E'", THROWN "'F'"));
	assert_false(same_causes(FAULT, ABORT));
}

static void test_kills_differ_by_service(void **state)
{
	json_t *other = sample_crash(KILLED, "a!f");

	(void)state;
	json_set_text(json_object_get(other, "process"), "service", "other");
	assert_false(same_reports(sample_crash(KILLED, "a!f"), other));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_value_is_stable),
		cmocka_unit_test(test_addresses_lines_and_tokens_do_not_count),
		cmocka_unit_test(test_one_bug),
		cmocka_unit_test(test_two_bugs),
		cmocka_unit_test(test_kills_differ_by_service),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
