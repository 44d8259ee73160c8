"""Each way for a Mono program to die, and the faults and ends that are no crash."""

import os
import shutil
import signal

from support.case import ABORTED, KILLED, MonoCase, each_mono
from support.process import await_state
from support.report import crashed_thread, main_thread, names, thread_where

WORKER = "order-queue-worker-number-0"


@each_mono
class Deaths(MonoCase):
    def die(self, status, *steps):
        """The report of a death, which must have a bystander's stack too."""
        report = self.mono_crash(status, "workers=1", *steps)
        self.assert_calls(thread_where(report, name=WORKER), ("Shop.Workers:Wait ()", "wait"))
        return report

    def test_fault_in_managed_code(self):
        report = self.die(ABORTED, "wild=123456789000")
        self.assert_fields(report["cause"], kind="fault", signal="SIGSEGV", access="write",
                           address="0x123456789000")
        thread = crashed_thread(report)
        self.assert_top(thread, ("Shop.Faults:Wild (long)", "wild"))
        self.assert_fields(thread["frames"][0], kind="managed", interrupted=True)

    def test_native_divide_by_zero_after_a_caught_one(self):
        report = self.die(ABORTED, "catch_divide", "fault_divide")
        self.assert_fields(report["cause"], kind="fault", signal="SIGFPE", code="FPE_INTDIV")
        self.assert_top(crashed_thread(report), ("fault_divide", "fault-divide"))

    def test_abort_after_a_caught_null(self):
        report = self.die(ABORTED, "catch_nulls=1", "call_abort")
        self.assert_fields(report["cause"], kind="abort", signal="SIGABRT", address=None)
        self.assert_calls(crashed_thread(report), ("call_abort", "call-abort"),
                          ("Shop.Program:Main (string[])", "managed-main"))

    def test_runtime_assertion(self):
        report = self.die(ABORTED, "fail_assertion")
        self.assert_fields(report["cause"], kind="assertion")
        self.assertRegex(report["cause"]["message"], r"metadata\.c:\d+.*idx < t->rows")
        self.assert_calls(crashed_thread(report),
                          ("Shop.Faults:FailAssertion ()", "fail-assertion"))
        self.assertIn("idx < t->rows", self.show("--format", "mono"))

    def test_fail_fast(self):
        report = self.die(ABORTED, "fail_fast")
        self.assert_fields(report["cause"], kind="assertion")
        self.assertIn("the ledger does not balance", report["cause"]["message"])
        self.assert_calls(crashed_thread(report), ("Shop.Faults:FailFast ()", "fail-fast"))

    def assert_unhandled_exception(self, report):
        self.assert_fields(
            report["cause"], kind="unhandled-exception", signal=None,
            exception_type="System.InvalidOperationException", message="order 17 is café-only",
            inner=[{"exception_type": "System.FormatException", "message": "bad digit"}])
        self.assert_top(crashed_thread(report), ("Shop.Faults:Throw ()", "throw"),
                        ("Shop.Program:Run (string)", None))

    def test_unhandled_exception(self):
        report = self.die(1, "throw")
        self.assert_unhandled_exception(report)
        self.assert_fields(crashed_thread(report), main=True)

    def test_unhandled_exception_on_another_thread(self):
        report = self.die(1, "on_managed_thread=throw")
        self.assert_unhandled_exception(report)
        self.assert_fields(crashed_thread(report), name="a thread of its own")

    def test_exception_whose_last_handler_ends_the_process(self):
        for status, step in (7, "exit=7"), (KILLED, "die_now"), (ABORTED, "fail_fast"):
            with self.subTest(step):
                # No parked worker, for which Environment.Exit would wait.
                report = self.mono_crash(status, f"on_unhandled={step}", "throw")
                self.assert_unhandled_exception(report)

    def test_exception_whose_last_handler_hangs(self):
        run = self.start_run(self.mono.command("on_unhandled=park", "throw"))
        self.assert_unhandled_exception(self.await_hung_report(run))

    def test_crash_after_an_exception_that_was_survived(self):
        self.assert_import_crash(self.die(ABORTED, "survive_exception", "import"))

    def test_unhandled_null_reference(self):
        report = self.die(1, "null")
        self.assert_fields(report["cause"], kind="unhandled-exception",
                           exception_type="System.NullReferenceException")
        self.assert_top(crashed_thread(report), ("Shop.Faults:Null ()", "null"))

    def test_unhandled_exception_of_an_awaited_task(self):
        thread = crashed_thread(self.die(1, "throw_later"))
        self.assert_top(thread, ("Shop.Faults:Throw ()", "throw"))
        self.assert_calls(thread, ("Shop.Faults/<ThrowLater>c__async0:MoveNext ()", None),
                          ("Shop.Program:Run (string)", "await"))

    def test_heap_exhausted(self):
        self.env["MONO_GC_PARAMS"] = "max-heap-size=32m"
        report = self.die(1, "hoard")
        self.assert_fields(report["cause"], kind="out-of-memory",
                           exception_type="System.OutOfMemoryException")
        self.assert_calls(crashed_thread(report), ("Shop.Faults:Hoard ()", None))

    def test_thread_that_runs_on_after_the_verdict(self):
        for status, step in (ABORTED, "import"), (1, "throw"):
            with self.subTest(step):
                report = self.die(status, "spinner", step)
                self.assert_top(thread_where(report, name="spinner"),
                                ("Shop.Workers:Spin ()", None))
                self.assert_complete(report)

    def assert_overflow(self, step, function, root):
        report = self.die(1, step)
        self.assert_fields(report["cause"], kind="stack-overflow")
        thread = crashed_thread(report)
        self.assert_calls(thread, *[(function, None)] * 100, ("Shop.Program:Run (string)", None),
                          (root, None))
        self.assertLess(len(thread["frames"]), 50, "repeats are not folded")

    def test_managed_stack_overflow(self):
        self.assert_overflow("recurse", "Shop.Faults:Recurse ()", "Shop.Program:Main (string[])")

    def test_managed_stack_overflow_on_another_thread(self):
        self.assert_overflow("on_managed_thread=recurse", "Shop.Faults:Recurse ()",
                             "System.Threading.ThreadHelper:ThreadStart ()")

    def test_native_stack_overflow(self):
        self.assert_overflow("overflow", "descend", "Shop.Program:Main (string[])")

    def test_fault_on_a_thread_that_mono_does_not_know(self):
        report = self.die(0, "on_new_thread=fault_write")
        self.assert_fields(report["cause"], kind="fault", signal="SIGSEGV", address="0x10")
        thread = crashed_thread(report)
        self.assertEqual(thread["name"], "stranger")
        self.assertFalse(thread.get("managed"))
        self.assert_top(thread, ("fault_write", "fault-write"))

    def test_two_threads_at_once_give_one_report(self):
        run = self.start_run(self.mono.command("race_on_managed_threads")).finish()
        report = self.only_report(run)
        # Which thread's handler ends the process, and so its status, is a race inside Mono.
        self.assertEqual(report["process"]["exit_status"], run.status)
        self.assert_fields(report["cause"], kind="fault", signal="SIGSEGV", address="0x10")
        self.assert_top(crashed_thread(report), ("fault_write", "fault-write"))
        self.assertEqual(sum("race_to_fault" in names(thread) for thread in report["threads"]), 2)

    def test_sigsegv_from_outside_names_the_sender(self):
        run = self.start_run(self.mono.command("gate"))
        pid = run.await_gate()
        await_state(pid, "S")
        os.kill(pid, signal.SIGSEGV)
        report = self.finish_crash(run.wait(), ABORTED)
        self.assert_fields(report["cause"], kind="killed", signal="SIGSEGV", code="SI_USER")
        self.assertEqual(report["cause"]["sender"]["pid"], os.getpid())
        self.assert_calls(crashed_thread(report), ("gate", None),
                          ("Shop.Program:Main (string[])", "managed-main"))

    def test_sigkill_names_the_sender(self):
        run = self.start_run(self.mono.command("workers=1", "gate"))
        os.kill(run.await_gate(), signal.SIGKILL)
        report = self.finish_crash(run.wait(), KILLED)
        self.assert_fields(report["cause"], kind="killed", signal="SIGKILL")
        self.assertEqual(report["cause"]["sender"]["pid"], os.getpid())
        self.assertFalse(any(thread.get("crashed") for thread in report["threads"]))
        self.assert_calls(main_thread(report), ("gate", None),
                          ("Shop.Program:Main (string[])", "managed-main"))
        self.assert_calls(thread_where(report, name=WORKER), ("Shop.Workers:Wait ()", "wait"))
        self.assert_complete(report)


@each_mono
class Debugger(MonoCase):
    """Mono's crash handler starts the gdb on PATH, and waits for it without a limit."""

    def test_gdb_can_still_attach(self):
        self.put_on_path("gdb").symlink_to(shutil.which("gdb"))
        run = self.start_run(self.mono.command("import"))
        self.assert_import_crash(self.finish_crash(run, ABORTED))
        self.assertRegex(run.stdout + run.stderr, r"(?m)^#\d+ .* fault_write \(\) at ")

    def test_handler_that_hangs(self):
        gdb = self.put_on_path("gdb")
        gdb.write_text("#!/bin/sh\nuntil [ -e released ]; do sleep 0.1; done\n")
        gdb.chmod(0o755)
        run = self.start_run(self.mono.command("workers=1", "import"))
        hung = self.await_hung_report(run)
        self.assert_import_crash(hung)
        self.assert_calls(thread_where(hung, name=WORKER), ("Shop.Workers:Wait ()", "wait"))

        (self.folder / "released").touch()
        final = self.finish_crash(run, ABORTED)
        self.assertEqual(final["id"], hung["id"])
        self.assert_import_crash(final)


@each_mono
class NonDeaths(MonoCase):
    def test_caught_faults_and_overflow(self):
        run = self.start_run(self.mono.command("catch_nulls=3000", "catch_divide",
                                               "catch_overflow", "exit=1"))
        self.assert_no_report(run, 1)
        self.assertEqual(run.stdout, "caught 3000\ncaught 1\ncaught 1\n")

    def test_caught_fault_is_not_taken_for_a_hang(self):
        self.assert_no_report(self.start_run(self.mono.command("catch_nulls=1", "linger")), 0)

    def test_exception_that_an_embedder_survives(self):
        for step in "nothing", "descend_1000=linger":
            with self.subTest(step):
                self.assert_no_report(self.start_run(self.mono.command("survive_exception", step)), 0)

    def test_return_from_main(self):
        self.assert_no_report(self.start_run(self.mono.command("nothing")), 0)

    def test_exit_with_threads_running(self):
        self.assert_no_report(self.start_run(self.mono.command("workers=3", "exit_with=3")), 3)

    def test_sigterm_and_sigint(self):
        for number in signal.SIGTERM, signal.SIGINT:
            with self.subTest(number.name):
                run = self.start_run(self.mono.command("workers=1", "catch_nulls=1", "gate"))
                os.kill(run.await_gate(), number)
                self.assert_no_report(run.wait(), 128 + number)
