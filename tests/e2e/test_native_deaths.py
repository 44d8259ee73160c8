"""Each way for a native program to die, and the ends that are no crash."""

import os
import signal

from support.case import ABORTED, KILLED, SEGFAULTED, Case
from support.process import await_state
from support.report import crashed_thread, main_thread, names, thread_where
from support.targets import native


class Faults(Case):
    def assert_fault(self, step, number, **cause):
        report = self.crash([native(), step], 128 + number)
        self.assert_fields(report["cause"], kind="fault", signal=number.name, sender=None,
                           handler=None, **cause)
        self.assert_top(crashed_thread(report), (step, step.replace("_", "-")),
                        ("run_step", "run-step"), ("main", "main"))
        self.assert_complete(report)
        return report

    def test_read(self):
        self.assert_fault("fault_read", signal.SIGSEGV, code="SEGV_MAPERR", address="0x10",
                          access="read")

    def test_write(self):
        report = self.assert_fault("fault_write", signal.SIGSEGV, address="0x10", access="write")
        thread = crashed_thread(report)
        self.assert_fields(report["process"], name="native", exe=str(native()), uid=0,
                           pid=thread["tid"])
        self.assertEqual(report["process"]["runtime"]["name"], "native")
        self.assert_fields(thread["frames"][0], kind="native", module="libsteps.so",
                           address=thread["registers"]["ip"], interrupted=True)
        self.assertNotIn("interrupted", thread["frames"][1])
        depth = int(thread["stack"]["base"], 16) - int(thread["registers"]["sp"], 16)
        self.assertTrue(0 < depth <= thread["stack"]["size"], thread["stack"])

    def test_divide_by_zero(self):
        self.assert_fault("fault_divide", signal.SIGFPE, code="FPE_INTDIV")

    def test_illegal_instruction(self):
        self.assert_fault("fault_illegal", signal.SIGILL, code="ILL_ILLOPN")

    def test_bus_error(self):
        self.assert_fault("fault_bus", signal.SIGBUS, code="BUS_ADRERR")

    def test_call_to_a_bad_address(self):
        report = self.crash([native(), "fault_execute"], SEGFAULTED)
        self.assert_fields(report["cause"], kind="fault", address="0x10", access="execute")
        self.assert_top(crashed_thread(report), (None, None), ("fault_execute", "fault-execute"))

    def test_other_threads_are_captured(self):
        report = self.crash([native(), "named_thread=bystander", "on_new_thread=fault_write"],
                            SEGFAULTED)
        self.assertEqual(report["threads"][0]["name"], "stranger")
        self.assertEqual(len(report["threads"]), 3)
        self.assert_top(crashed_thread(report), ("fault_write", "fault-write"))
        self.assert_calls(main_thread(report), ("on_new_thread", None), ("main", "main"))
        bystander = thread_where(report, name="bystander", syscall="pause")
        self.assert_calls(bystander, ("park", None), ("idle_thread", "idle-thread"))
        self.assert_complete(report)

    def test_two_threads_at_once_give_one_report(self):
        report = self.crash([native(), "fault_twice_at_once"], SEGFAULTED)
        self.assert_top(crashed_thread(report), ("fault_write", "fault-write"))
        self.assertEqual([names(thread).count("race_to_fault") for thread in report["threads"]],
                         [1, 1])

    def test_stack_overflow(self):
        for step, root in ("overflow", "main"), ("on_new_thread=overflow", "step_thread"):
            with self.subTest(step):
                report = self.crash([native(), step], SEGFAULTED)
                self.assert_fields(report["cause"], kind="stack-overflow", signal="SIGSEGV")
                thread = crashed_thread(report)
                self.assert_calls(thread, *[("descend", None)] * 100, ("overflow", None),
                                  (root, None))
                self.assertLess(len(thread["frames"]), 30, "repeats are not folded")


class Aborts(Case):
    def test_abort(self):
        report = self.crash([native(), "call_abort"], ABORTED)
        self.assert_fields(report["cause"], kind="abort", signal="SIGABRT", address=None)
        self.assert_calls(crashed_thread(report), ("call_abort", "call-abort"), ("main", "main"))

    def test_assert(self):
        report = self.crash([native(), "fail_assert"], ABORTED)
        self.assert_fields(report["cause"], kind="assertion", signal="SIGABRT")
        self.assertIn("Assertion `zero == 42' failed", report["cause"]["message"])
        self.assert_calls(crashed_thread(report), ("fail_assert", "fail-assert"))


class Signals(Case):
    def start_and_signal(self, number):
        run = self.start_run([native(), "named_thread=bystander", "gate"])
        pid = run.await_gate()
        await_state(pid, "S")
        os.kill(pid, number)
        return run.wait()

    def test_sigkill_names_the_sender(self):
        report = self.finish_crash(self.start_and_signal(signal.SIGKILL), KILLED)
        self.assert_fields(report["cause"], kind="killed", signal="SIGKILL")
        with open("/proc/self/comm") as comm:
            self.assert_fields(report["cause"]["sender"], pid=os.getpid(), uid=0,
                               name=comm.read().strip())
        self.assertFalse(any(thread.get("crashed") for thread in report["threads"]))
        self.assert_fields(main_thread(report), syscall="read")
        self.assert_calls(main_thread(report), ("gate", "gate"), ("main", "main"))
        self.assert_complete(report)

    def test_sigabrt_from_outside_names_the_sender(self):
        report = self.finish_crash(self.start_and_signal(signal.SIGABRT), ABORTED)
        self.assert_fields(report["cause"], signal="SIGABRT", code="SI_USER")
        self.assertEqual(report["cause"]["sender"]["pid"], os.getpid())
        self.assert_calls(crashed_thread(report), ("gate", "gate"))

    def test_sigterm_and_sigint_are_no_crash(self):
        for number in signal.SIGTERM, signal.SIGINT:
            with self.subTest(number.name):
                self.assert_no_report(self.start_and_signal(number), 128 + number)

    def test_exits_are_no_crash(self):
        for status in 0, 1, SEGFAULTED:
            with self.subTest(status):
                run = self.start_run([native(), "idle_threads=3", f"exit_with={status}"])
                self.assert_no_report(run, status)


class Handlers(Case):
    """Programs with a SIGSEGV handler of their own."""

    def assert_first_fault(self, report):
        self.assert_fields(report["cause"], kind="fault", signal="SIGSEGV", code="SEGV_MAPERR",
                           address="0x10")
        self.assert_top(crashed_thread(report), ("fault_write", "fault-write"),
                        ("run_step", "run-step"), ("main", "main"))
        self.assert_calls(thread_where(report, name="bystander"), ("idle_thread", "idle-thread"))

    def command(self, handler):
        return [native(), "named_thread=bystander", f"on_sigsegv={handler}", "fault_write"]

    def test_handler_that_aborts(self):
        self.assert_first_fault(self.crash(self.command("call_abort"), ABORTED))

    def test_handler_that_raises_again(self):
        self.assert_first_fault(self.crash(self.command("raise_again"), SEGFAULTED))

    def test_handler_that_returns_to_fault_again(self):
        self.assert_first_fault(self.crash(self.command("fault_again"), SEGFAULTED))

    def test_handler_that_exits(self):
        self.assert_first_fault(self.crash(self.command("exit_at_once"), 1))

    def test_handler_that_kills_its_process(self):
        self.assert_first_fault(self.crash(self.command("die_now"), KILLED))

    def test_handler_whose_signal_goes_to_another_thread(self):
        report = self.crash([native(), "on_sigsegv=kill_again", "on_new_thread=fault_write"],
                            SEGFAULTED)
        self.assert_fields(report["cause"], kind="fault", address="0x10")
        self.assert_fields(crashed_thread(report), name="stranger")

    def test_handler_that_restarts_the_program(self):
        run = self.start_run([native(), "on_sigsegv=restart", "fault_write"]).finish()
        self.assert_status(run, 0)
        self.assert_top(crashed_thread(self.only_report(run)), ("fault_write", "fault-write"))

    def test_report_of_a_slow_handler_is_withdrawn(self):
        command = [native(), "recover_by_mprotect=unlock_page_slowly"]
        run = self.start_run(command).finish()
        self.assertEqual((run.status, self.reports()), (0, []))
        self.assertIn("withdrawn", run.stderr)
        self.assert_fields(self.crash([*command, "call_abort"], ABORTED)["cause"], kind="abort")

    def test_code_that_only_looks_like_a_handler(self):
        for steps in ["like_a_handler=linger"], ["linger", "like_a_handler=exit_with=0"]:
            with self.subTest(steps):
                self.assert_no_report(self.start_run([native(), "recover_by_jump", *steps]), 0)

    def test_handler_that_hangs(self):
        run = self.start_run(self.command("park"))
        hung = self.await_hung_report(run)
        self.assert_first_fault(hung)

        os.kill(hung["process"]["pid"], signal.SIGKILL)
        final = self.finish_crash(run, KILLED)
        self.assertEqual(final["id"], hung["id"])
        self.assert_first_fault(final)

    def test_recovery_is_no_crash(self):
        for step in "recover_by_jump", "recover_by_mprotect":
            with self.subTest(step):
                self.assert_no_report(self.start_run([native(), step, "exit_with=1"]), 1)

    def test_recovery_is_not_taken_for_a_hang(self):
        self.assert_no_report(self.start_run([native(), "recover_by_jump", "linger"]), 0)

    def test_recovered_fault_is_not_the_cause_of_a_later_abort(self):
        for step in "recover_by_jump", "recover_by_mprotect":
            with self.subTest(step):
                report = self.crash([native(), step, "call_abort"], ABORTED)
                self.assert_fields(report["cause"], kind="abort", address=None)
