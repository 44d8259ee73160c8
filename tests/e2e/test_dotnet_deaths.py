"""Each way for a .NET program to die, and the faults and ends that are no crash."""

import os
import signal

from support.case import ABORTED, KILLED, SEGFAULTED
from support.dotnet import MAIN, DotnetCase, each_dotnet
from support.process import await_state
from support.report import crashed_thread, main_thread, names, thread_where

WORKER = "order-queue-worker-number-0"
RUN = "Shop.Program.Run(String step)"
THROW = ("Shop.Faults.Throw()", "throw")


class DeathCase(DotnetCase):
    flags = ()

    def die(self, status, *steps):
        """The report of a death, which must have a bystander's stack too."""
        report = self.crash(self.dotnet.command("workers=1", *steps), status, *self.flags)
        self.assert_calls(thread_where(report, name=WORKER), ("Shop.Workers.Wait()", "wait"))
        return report

    def assert_unhandled_exception(self, report):
        self.assert_fields(
            report["cause"], kind="unhandled-exception", signal=None,
            exception_type="System.InvalidOperationException", message="order 17 is café-only",
            inner=[{"exception_type": "System.FormatException", "message": "bad digit"}])
        self.assert_top(crashed_thread(report), THROW)


class EitherWay(DeathCase):
    """What the stack tells, with probes or without."""

    def test_unhandled_exception(self):
        report = self.die(ABORTED, "throw")
        self.assert_unhandled_exception(report)
        self.assert_top(crashed_thread(report), THROW, (RUN, None), MAIN)
        self.assert_complete(report)

    def test_unhandled_null_reference(self):
        report = self.die(ABORTED, "null")
        self.assert_fields(report["cause"], kind="unhandled-exception", signal=None,
                           exception_type="System.NullReferenceException")
        self.assert_top(crashed_thread(report), ("Shop.Faults.Null()", "null"), (RUN, None))

    def test_fault_in_managed_code(self):
        report = self.die(ABORTED, "wild=123456789000")
        self.assert_fields(report["cause"], kind="fault", signal="SIGSEGV", access="write",
                           address="0x123456789000")
        self.assert_top(crashed_thread(report), ("Shop.Faults.Wild(Int64 address)", "wild"))

    def test_fail_fast(self):
        report = self.die(ABORTED, "fail_fast")
        self.assert_fields(report["cause"], kind="assertion",
                           message=None if self.flags else "the ledger does not balance")
        self.assert_calls(crashed_thread(report), ("Shop.Faults.FailFast()", "fail-fast"))


@each_dotnet(8)
class Unprobed(EitherWay):
    flags = ("--no-uprobes",)


@each_dotnet()
class Deaths(EitherWay):
    def test_native_fault_after_3000_caught_nulls(self):
        report = self.die(SEGFAULTED, "catch_nulls=3000", "import")
        self.assert_import_crash(report)
        self.assert_complete(report)
        self.assert_fields(report["process"], service="Target.dll")
        self.assert_fields(report["vitals"], exceptions=3000)

    def test_native_divide_by_zero_after_a_caught_one(self):
        report = self.die(128 + signal.SIGFPE, "catch_divide", "fault_divide")
        self.assert_fields(report["cause"], kind="fault", signal="SIGFPE", code="FPE_INTDIV")
        self.assert_top(crashed_thread(report), ("fault_divide", "fault-divide"))

    def test_abort_after_a_caught_null(self):
        report = self.die(ABORTED, "catch_nulls=1", "call_abort")
        self.assert_fields(report["cause"], kind="abort", signal="SIGABRT", address=None)
        self.assert_calls(crashed_thread(report), ("call_abort", "call-abort"), MAIN)

    def test_abort_and_fault_on_a_thread_that_the_runtime_does_not_know(self):
        for step, kind in ("call_abort", "abort"), ("fault_write", "fault"):
            with self.subTest(step):
                # The handler of .NET 8 faults on such a thread.
                status = self.start(self.dotnet.command(f"on_new_thread={step}")).finish().status
                report = self.die(status, f"on_new_thread={step}")
                self.assert_fields(report["cause"], kind=kind)
                self.assert_fields(crashed_thread(report), name="stranger", managed=None)
                self.assert_calls(crashed_thread(report), (step, step.replace("_", "-")))

    def test_unhandled_exception_on_other_threads(self):
        for step, name in ("on_managed_thread=throw", "a thread of its own"), ("throw_in_pool", ".NET TP Worker"):
            with self.subTest(step):
                report = self.die(ABORTED, step)
                self.assert_unhandled_exception(report)
                self.assert_fields(crashed_thread(report), name=name)

    def test_exception_whose_last_handler_ends_the_process(self):
        for status, step in (7, "exit=7"), (KILLED, "die_now"), (ABORTED, "fail_fast"):
            with self.subTest(step):
                self.assert_unhandled_exception(self.die(status, f"on_unhandled={step}", "throw"))

    def test_exception_whose_last_handler_hangs(self):
        run = self.start_run(self.dotnet.command("on_unhandled=park", "throw"))
        self.assert_unhandled_exception(self.await_hung_report(run))

    def test_unhandled_exception_of_an_awaited_task(self):
        thread = crashed_thread(self.die(ABORTED, "throw_later"))
        self.assert_top(thread, THROW, ("Shop.Faults.ThrowLater()", None))
        self.assert_calls(thread, (RUN, "await"), MAIN)

    def test_exception_of_a_nested_generic_type_with_no_message(self):
        self.assert_fields(self.die(ABORTED, "throw_nested")["cause"], message=None,
                           exception_type="Shop.Clr+Refusal`1")

    def test_heap_exhausted(self):
        self.env["DOTNET_GCHeapHardLimit"] = hex(32 << 20)
        report = self.die(ABORTED, "hoard")
        self.assert_fields(report["cause"], kind="out-of-memory",
                           exception_type="System.OutOfMemoryException")
        self.assert_calls(crashed_thread(report), ("Shop.Faults.Hoard()", None))

    def test_thread_that_runs_on_after_the_verdict(self):
        report = self.die(ABORTED, "spinner", "throw")
        self.assert_calls(thread_where(report, name="spinner"), ("Shop.Workers.Spin()", None))
        self.assert_complete(report)

    def test_stack_overflow(self):
        for step, function, root in (
                ("recurse", "Shop.Faults.Recurse()", MAIN[0]), ("overflow", "descend", MAIN[0]),
                ("on_managed_thread=recurse", "Shop.Faults.Recurse()", "start_thread")):
            with self.subTest(step):
                run = self.start_run(self.dotnet.command(step)).finish()
                report = self.only_report(run)
                self.assertIn(run.status, (ABORTED, SEGFAULTED))
                self.assert_fields(report["cause"], kind="stack-overflow")
                thread = crashed_thread(report)
                self.assert_calls(thread, *[(function, None)] * 100, (RUN, None), (root, None))
                self.assertLess(len(thread["frames"]), 50, "repeats are not folded")

    def test_two_threads_at_once_give_one_report(self):
        report = self.dotnet_crash(SEGFAULTED, "race_on_managed_threads")
        self.assert_top(crashed_thread(report), ("fault_write", "fault-write"))
        self.assertEqual(sum("race_to_fault" in names(thread) for thread in report["threads"]), 2)

    def test_sigkill_names_the_sender(self):
        run = self.start_run(self.dotnet.command("workers=1", "gate"))
        pid = run.await_gate()
        await_state(pid, "S")
        os.kill(pid, signal.SIGKILL)
        report = self.finish_crash(run.wait(), KILLED)
        self.assert_fields(report["cause"], kind="killed", signal="SIGKILL")
        self.assertEqual(report["cause"]["sender"]["pid"], os.getpid())
        self.assert_calls(main_thread(report), ("gate", None), MAIN)
        self.assert_complete(report)

    def test_as_the_first_process_of_a_container(self):
        """There SIGABRT is ignored, and abort() ends in a fault."""
        self.put_on_path("dotnet").symlink_to(self.dotnet.program)
        run = self.start_run(["unshare", "--pid", "--fork",
                              *self.dotnet.command("workers=1", "gate", "throw")])
        run.await_gate()
        (report,) = [report for report in run.finish() and self.reports()
                     if report["process"].get("ns_pid") == 1]
        self.assert_unhandled_exception(report)
        thread_where(report, name=WORKER)


@each_dotnet()
class NonDeaths(DotnetCase):
    def test_caught_faults_are_neither_a_crash_nor_a_hang(self):
        for flags in (), ("--no-uprobes",):
            with self.subTest(flags):
                run = self.start_run(
                    self.dotnet.command("catch_nulls=3000", "catch_divide", "linger", "exit=1"), *flags)
                self.assert_no_report(run, 1)
                self.assertEqual(run.stdout, "caught 3000\ncaught 1\n")

    def test_sigterm(self):
        run = self.start_run(self.dotnet.command("workers=1", "catch_nulls=1", "gate"))
        os.kill(run.await_gate(), signal.SIGTERM)
        self.assert_no_report(run.wait(), 128 + signal.SIGTERM)


del EitherWay
