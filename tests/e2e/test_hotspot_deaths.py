"""Each way for a JVM to die, and the faults and ends that are no crash."""

import os
import re
import signal

from support.case import ABORTED, KILLED, SEGFAULTED
from support.java_case import (LOAD_STACK, MAIN, NATIVE_STEP_STACK, WORKER, WORKER_STACK, JavaCase,
                               each_jdk)
from support.java_oracles import as_hs_err_shows, java_frames, parse_hs_err_frames
from support.report import crashed_thread, thread_where


class DeathCase(JavaCase):
    def take_hs_err(self):
        """Reads and removes the JVM's own crash file, if it wrote one."""
        for path in self.folder.glob("hs_err_pid*.log"):
            text = path.read_text(errors="replace")
            path.unlink()
            return text
        return None

    def die(self, status, *steps, flags=()):
        """The report and hs_err of a death, which must go as it does without jitscope."""
        command = self.jdk.command("workers=1", *steps, flags=flags)
        self.assert_status(self.start(command).finish(), status)
        unwatched = self.take_hs_err()

        report = self.crash(command, status)
        hs_err = self.take_hs_err()
        self.assertEqual(hs_err is None, unwatched is None, "only one run wrote hs_err")
        if hs_err:
            self.assertEqual(self.gist(hs_err), self.gist(unwatched))
        self.assert_hotspot(report)
        self.assert_calls(thread_where(report, name=WORKER), *WORKER_STACK)
        return report, hs_err

    @staticmethod
    def gist(hs_err):
        """What two hs_err files of one crash have in common."""
        head = re.findall(r"^# +(SIG\w+|fatal error: .*|[CV] +\[.*)", hs_err, re.M)
        return head, parse_hs_err_frames(hs_err), re.findall(r"^-{5,} +(.*?) +-{5,}$", hs_err, re.M)

    def assert_first_fault(self, report, hs_err):
        self.assert_fields(report["cause"], kind="fault", signal="SIGSEGV", code="SEGV_MAPERR",
                           address="0x10", access="write")
        thread = crashed_thread(report)
        pc = int(re.search(r"SIGSEGV \(0xb\) at pc=(\w+)", hs_err)[1], 16)
        self.assert_fields(thread["frames"][0], kind="native", address=hex(pc))
        theirs = parse_hs_err_frames(hs_err)
        self.assertEqual(theirs[-1].name, "shop.Target.main")
        self.assertEqual(as_hs_err_shows(java_frames(thread)), theirs)
        self.assert_fields(thread, name="main", managed=True)
        self.assert_complete(report)
        return thread

    def assert_out_of_memory(self, report):
        self.assert_fields(report["cause"], kind="out-of-memory", address=None)
        self.assertIn("Java heap space", report["cause"]["message"])
        self.assert_calls(crashed_thread(report), ("shop.Faults.hoard", "java-hoard"), MAIN)


@each_jdk()
class Deaths(DeathCase):
    def test_jni_fault_after_caught_nulls(self):
        report, hs_err = self.die(ABORTED, "catch_nulls=1000", "hot_load=fault_write")
        thread = self.assert_first_fault(report, hs_err)
        self.assert_top(thread, ("fault_write", "fault-write"), *NATIVE_STEP_STACK)
        self.assert_calls(thread, *LOAD_STACK, MAIN)
        self.assertTrue(any(frame.get("inlined") for frame in java_frames(thread)))

    def test_crash_on_out_of_memory(self):
        report, _ = self.die(ABORTED, "hoard", flags=["-XX:+CrashOnOutOfMemoryError"])
        self.assert_out_of_memory(report)

    def test_exit_on_out_of_memory(self):
        report, _ = self.die(3, "hoard", flags=["-XX:+ExitOnOutOfMemoryError"])
        self.assert_out_of_memory(report)

    def test_gone_before_user_space_wakes(self):
        # The stopped watcher has never seen these threads, classes or names.
        target = self.start(self.jdk.command("gate", "stage", "gate", flags=["-Xint"]))
        watcher = self.start_watch([target.await_gate()])
        with watcher.stopped():
            target.open_gate()
            dump = self.jstack(self.await_rest(target))
            os.kill(target.pid, signal.SIGKILL)
            target.wait()
        report = self.finish_watch(watcher, target, KILLED)
        self.assert_fields(report["cause"], kind="killed", signal="SIGKILL")
        self.assertEqual(report["cause"]["sender"]["pid"], os.getpid())
        self.assertFalse(any(thread.get("crashed") for thread in report["threads"]))
        self.assert_stage(report)
        self.assert_equals_jstack(report, dump)

    def test_caught_errors_and_an_exit_with_1_are_no_crash(self):
        run = self.start_run(self.jdk.command("workers=1", "catch_nulls=3000", "catch_overflow",
                                              "catch_out_of_memory", "exit=1"))
        self.assert_no_report(run, 1)
        self.assertEqual(run.stdout, "caught 3000\ncaught 1\ncaught 1\n")


@each_jdk(8, 25)
class NativeDeaths(DeathCase):
    def test_unsafe_fault(self):
        thread = self.assert_first_fault(*self.die(ABORTED, "unsafe"))
        self.assert_fields(thread["frames"][0], module="libjvm.so")
        self.assert_calls(thread, ("sun.misc.Unsafe.putInt", None),
                          ("shop.Faults.writeUnsafely", "java-unsafe"), MAIN)

    def test_abort_on_a_foreign_thread(self):
        report, _ = self.die(ABORTED, "catch_overflow", "on_new_thread=call_abort")
        self.assert_fields(report["cause"], kind="abort", signal="SIGABRT", address=None)
        thread = crashed_thread(report)
        self.assertEqual(thread["name"], "stranger")
        self.assertFalse(thread.get("managed"))
        self.assert_calls(thread, ("call_abort", "call-abort"))
        self.assert_calls(thread_where(report, name="main"), ("on_new_thread", None),
                          *NATIVE_STEP_STACK, MAIN)

    def test_sigsegv_from_outside_names_the_sender(self):
        run = self.start_run(self.jdk.command("gate"))
        os.kill(self.await_rest(run), signal.SIGSEGV)
        report = self.finish_crash(run.wait(), ABORTED)
        self.assertIn("SIGSEGV (0xb)", self.take_hs_err())
        self.assert_fields(report["cause"], kind="killed", signal="SIGSEGV", code="SI_USER")
        self.assertEqual(report["cause"]["sender"]["pid"], os.getpid())
        self.assert_calls(crashed_thread(report), ("JLI_Launch", None))
        self.assert_complete(report)

    def test_native_stack_overflow_under_java_callers(self):
        report, _ = self.die(SEGFAULTED, "load=overflow")
        self.assert_fields(report["cause"], kind="stack-overflow")
        thread = crashed_thread(report)
        self.assert_calls(thread, *[("descend", None)] * 100, *NATIVE_STEP_STACK, *LOAD_STACK, MAIN)
        self.assertLess(len(thread["frames"]), 100, "repeats are not folded")


# JDK 8 lacks the flag.
@each_jdk(11, 21)
class NoCoredump(DeathCase):
    def test_fault_that_ends_with_status_1(self):
        thread = self.assert_first_fault(*self.die(1, "load=fault_write",
                                                   flags=["-XX:-CreateCoredumpOnCrash"]))
        self.assert_top(thread, ("fault_write", "fault-write"), *NATIVE_STEP_STACK)


@each_jdk(8, 21)
class NonDeaths(JavaCase):
    def test_uncaught_exception_in_main(self):
        run = self.start_run(self.jdk.command("catch_nulls=1000", "throw"))
        self.assert_no_report(run, 1)
        self.assertIn("order 17 is closed", run.stderr)

    def test_caught_fault_is_not_taken_for_a_hang(self):
        self.assert_no_report(self.start_run(self.jdk.command("catch_overflow", "linger")), 0)
