"""--snapshot-on: all threads when a signal arrives, whatever the process then does with it."""

import os
import re
import signal
import time
from pathlib import Path

from support.case import IMPORT_STACK, KILLED, SEGFAULTED, Case, MonoCase, each_mono
from support.java_case import JavaCase, each_jdk
from support.process import await_state, kernel_state, wait_until
from support.report import crashed_thread, main_thread, names, thread_where
from support.targets import JITSCOPE, native

TERMINATED = 128 + signal.SIGTERM
BURST = 5  # and then one a second
WORKER = "order-queue-worker-number-0"


class Snapshots:
    def start_gated(self, command, signals="SIGTERM", *flags):
        """Returns `run` and its command's pid, once that sleeps at its first gate."""
        run = self.start_run(command, "--snapshot-on", signals, *flags)
        return run, self.await_sleep(run)

    def await_sleep(self, process):
        pid = process.await_gate()
        wait_until(lambda: Path(f"/proc/{pid}/syscall").read_text().startswith("0 0x0 "),
                   lambda: f"not reading its input: {process}")
        return pid

    def await_snapshots(self, watcher, count):
        watcher.await_output(lambda: len(re.findall(r"(?m)^STATE ", watcher.stderr)) >= count)

    def in_order(self):
        return sorted(self.reports(), key=lambda report: report["time"])

    def assert_snapshot(self, report, exit_status, name="SIGTERM"):
        self.assert_fields(report["cause"], kind="snapshot", signal=name)
        self.assert_fields(report["cause"]["sender"], pid=os.getpid(), uid=0,
                           name=Path("/proc/self/comm").read_text().strip())
        self.assert_fields(report["process"], exit_status=exit_status)
        self.assertEqual([thread for thread in report["threads"] if "crashed" in thread], [])
        self.assert_complete(report)

    def finish_snapshot(self, run, status):
        self.assert_status(run.wait(), status)
        self.assertNotIn("CRASH", run.stderr)
        self.assertEqual(len(re.findall(r"(?m)^STATE ", run.stderr)), 1, run.stderr)
        return self.only_report(run)


class Native(Snapshots, Case):
    def start_native(self, *steps, signals="SIGTERM"):
        return self.start_gated([native(), "named_thread=bystander", *steps], signals)

    def assert_at_gate(self, report, exit_status, name="SIGTERM"):
        self.assert_snapshot(report, exit_status, name)
        self.assert_calls(main_thread(report), ("gate", None), ("main", "main"))
        self.assertNotIn("on_signal", names(main_thread(report)))
        self.assert_calls(thread_where(report, name="bystander"), ("idle_thread", "idle-thread"))

    def test_signal_that_kills(self):
        run, pid = self.start_native("idle_threads=200", "gate")
        os.kill(pid, signal.SIGTERM)
        report = self.finish_snapshot(run, TERMINATED)
        self.assert_at_gate(report, TERMINATED)
        self.assertEqual(len(report["threads"]), 202)
        self.assertNotIn("running", [thread.get("state") for thread in report["threads"]])

        listing = self.jitscope("crashes", "--dir", self.store).stdout
        self.assertRegex(listing, rf"snapshot +SIGTERM from .* \(pid {os.getpid()}\)\n")
        self.assertRegex(self.show(), r"^STATE  native: snapshot of 202 threads at SIGTERM from")

    def test_threads_that_end_meanwhile_hide_no_others(self):
        targets = [self.start([native(), "gate", "leaving_threads=300", "named_thread=bystander", "gate"])
                   for _ in range(20)]
        watcher = self.start_watch([target.await_gate() for target in targets], "--snapshot-on", "USR1")
        for count, target in enumerate(targets, 1):
            target.open_gate()
            target.await_gate()
            os.kill(target.pid, signal.SIGUSR1)
            self.await_snapshots(watcher, count)
        for report in self.reports():
            self.assert_calls(thread_where(report, name="bystander"), ("idle_thread", "idle-thread"))

    def test_handler_that_exits_at_once(self):
        run, pid = self.start_native("on_sigterm=exit_at_once", "gate")
        os.kill(pid, signal.SIGTERM)
        self.assert_at_gate(self.finish_snapshot(run, 1), 1)

    def test_signal_that_is_never_delivered(self):
        for step in "block_sigterm", "ignore_sigterm":
            with self.subTest(step):
                run, pid = self.start_gated([native(), step, "named_thread=bystander",
                                             "spinning_thread", "gate"])
                os.kill(pid, signal.SIGTERM)
                self.await_snapshots(run, 1)
                report = self.only_report(run)
                self.assert_at_gate(report, None)
                self.assert_fields(main_thread(report), state="sleeping", syscall="read")
                self.assert_calls(thread_where(report, name="spinner", state="running"),
                                  ("spin", None))
                self.assert_status(run.finish(), 0)

    def test_signal_taken_by_sigwait(self):
        run, pid = self.start_gated([native(), "block_sigterm", "named_thread=bystander",
                                     "sigterm_thread", "gate"])
        os.kill(pid, signal.SIGTERM)
        report = self.finish_snapshot(run, 3)
        self.assert_fields(report["cause"], kind="snapshot", signal="SIGTERM")
        self.assert_fields(report["process"], exit_status=3)
        self.assert_calls(main_thread(report), ("gate", None), ("main", "main"))
        # The thread that exits is copied only where the kernel still has its memory.
        self.assert_fields(report["capture"], threads_expected=3)
        self.assertEqual(report["complete"], len(report["threads"]) == 3)

    def test_stopped_process_stays_stopped(self):
        run, pid = self.start_native("gate")
        os.kill(pid, signal.SIGSTOP)
        wait_until(lambda: all(kernel_state(tid) == "T" for tid in os.listdir(f"/proc/{pid}/task")),
                   lambda: f"did not stop: {run}")
        os.kill(pid, signal.SIGTERM)
        self.await_snapshots(run, 1)
        report = self.only_report(run)
        self.assert_at_gate(report, None)
        self.assertEqual({thread["state"] for thread in report["threads"]}, {"stopped"})
        self.assertEqual(kernel_state(pid), "T")
        os.kill(pid, signal.SIGCONT)
        self.assert_status(run.wait(), TERMINATED)

    def test_main_thread_has_ended(self):
        run = self.start_run([native(), "--off-main-thread", "ignore_sigterm",
                              "retire_main_thread", "gate"], "--snapshot-on", "TERM")
        os.kill(run.await_gate(), signal.SIGTERM)
        self.await_snapshots(run, 1)
        report = self.only_report(run)
        self.assert_snapshot(report, None)
        self.assert_calls(*report["threads"], ("gate", None), ("run_steps", "run-steps"))

    def test_snapshots_and_a_later_crash_each_get_a_report(self):
        run, pid = self.start_native("on_sigterm=nothing", "gate", "fault_write")
        for count in 1, 2:
            os.kill(pid, signal.SIGTERM)
            self.await_snapshots(run, count)
            self.await_sleep(run)
        self.assert_status(run.finish(), SEGFAULTED)
        first, second, crash = self.in_order()
        self.assert_at_gate(first, None)
        self.assert_at_gate(second, None)
        self.assert_fields(crash["cause"], kind="fault", sender=None)
        self.assert_complete(crash)
        self.assertRegex(run.stderr, r"(?m)^Crashed thread")

    def test_crash_in_the_handler(self):
        run, pid = self.start_native("on_sigterm=fault_write", "gate")
        os.kill(pid, signal.SIGTERM)
        self.assert_status(run.wait(), SEGFAULTED)
        snapshot, crash = self.in_order()
        self.assert_at_gate(snapshot, None)
        self.assert_fields(crash["cause"], kind="fault", signal="SIGSEGV")
        self.assert_calls(crashed_thread(crash), ("fault_write", "fault-write"),
                          ("on_signal", "on-signal"))
        self.assert_complete(crash)

    def test_kill_before_jitscope_wakes(self):
        run, pid = self.start_native("ignore_sigterm", "gate")
        with run.stopped():
            os.kill(pid, signal.SIGTERM)
            time.sleep(0.3)
            os.kill(pid, signal.SIGKILL)
            await_state(pid, "Z")
        self.assert_status(run.wait(), KILLED)
        snapshot, kill = self.in_order()
        self.assert_at_gate(snapshot, None)
        self.assertIn("snapshot-late", [warning["code"] for warning in snapshot["warnings"]])
        self.assert_fields(kill["cause"], kind="killed", signal="SIGKILL")
        self.assert_fields(kill["process"], exit_status=KILLED)
        self.assert_complete(kill)

    def test_flood_is_limited_and_counted(self):
        run, pid = self.start_native("ignore_sigterm", "gate")
        start, sent = time.monotonic(), 0
        while time.monotonic() < start + 0.5 or len(self.report_files()) < BURST:
            os.kill(pid, signal.SIGTERM)
            sent += 1
        elapsed = time.monotonic() - start
        self.assert_status(run.finish(), 0)

        found = self.reports()
        self.assertLessEqual(len(found), BURST + elapsed)
        skipped = [report["capture"].get("skipped_snapshots", 0) for report in found]
        logged = map(int, re.findall(r"(\d+) more signals? to process", run.stderr))
        self.assertEqual(len(found) + sum(skipped) + sum(logged), sent)

    def test_flood_leaves_another_signal_its_turn(self):
        run, pid = self.start_native("ignore_sigterm", "gate", signals="15,winch")
        for count in range(BURST):
            os.kill(pid, signal.SIGTERM)
            self.await_snapshots(run, count + 1)
        os.kill(pid, signal.SIGWINCH)
        self.await_snapshots(run, BURST + 1)
        self.assert_at_gate(self.in_order()[-1], None, "SIGWINCH")

    def test_real_time_signal(self):
        run, pid = self.start_gated([native(), "named_thread=bystander", "gate"], "rtmin+2",
                                    "--snapshot-on", "HUP")
        number = signal.SIGRTMIN + 2
        os.kill(pid, number)
        self.assert_at_gate(self.finish_snapshot(run, 128 + number), 128 + number, f"SIG{number}")

    def test_relayed_signal_names_its_first_sender(self):
        run, _ = self.start_native("gate")
        run.send_signal(signal.SIGTERM)
        self.assert_at_gate(self.finish_snapshot(run, TERMINATED), TERMINATED)

    def test_signal_to_the_whole_group_gives_one_report(self):
        run, _ = self.start_native("gate")
        os.killpg(run.pid, signal.SIGTERM)
        self.assert_at_gate(self.finish_snapshot(run, TERMINATED), TERMINATED)

    def test_timer_has_no_sender(self):
        run = self.start_run([native(), "die_of_timer"], "--snapshot-on", "ALRM")
        report = self.finish_snapshot(run, 128 + signal.SIGALRM)
        self.assert_fields(report["cause"], signal="SIGALRM", code="SI_TIMER", sender=None)

    def test_no_report_of_another_signal_or_a_native_descendant(self):
        run, pid = self.start_native("gate", signals="SIGUSR1")
        os.kill(pid, signal.SIGTERM)
        self.assert_no_report(run.wait(), TERMINATED)

        run, pid = self.start_gated(["sh", "-c", f"{native()} gate; exit 7"])
        os.kill(pid, signal.SIGTERM)
        self.assert_no_report(run.wait(), 7)

    def test_watch_that_is_stopped_with_its_target(self):
        target = self.start([native(), "named_thread=bystander", "ignore_sigterm", "gate"])
        pid = self.await_sleep(target)
        watcher = self.start_watch([pid], "--snapshot-on", "TERM", "--private")
        with watcher.stopped():
            os.kill(pid, signal.SIGTERM)
            os.kill(pid, signal.SIGTERM)
            watcher.send_signal(signal.SIGTERM)
        report = self.finish_snapshot(watcher, 0)
        self.assertEqual(report["cause"]["sender"], {"pid": os.getpid(), "uid": 0})
        self.assert_fields(report["capture"], threads_captured=2, skipped_snapshots=1)
        self.assert_status(target.finish(), 0)


class Usage(Case):
    needs_bpf = False

    def test_bad_signal(self):
        for word, named in ("SIGTREM", "SIGTREM"), ("TERM,65", "65"), ("TERM,", ""):
            with self.subTest(word):
                pattern = f"--snapshot-on takes a signal .*not '{named}'"
                self.assert_one_line_error(self.start_run(["true"], "--snapshot-on", word), 125,
                                           pattern)
                watch = self.start([JITSCOPE, "watch", "--snapshot-on", word])
                self.assert_one_line_error(watch, 2, pattern)


@each_mono
class Mono(Snapshots, MonoCase):
    def assert_managed(self, report):
        self.assert_calls(main_thread(report), ("gate", None),
                          ("Shop.Program:Main (string[])", "managed-main"))
        self.assert_calls(thread_where(report, name=WORKER), ("Shop.Workers:Wait ()", "wait"))

    def test_descendant_that_dies_of_it(self):
        self.put_mono_on_path()
        command = " ".join(map(str, self.mono.command("workers=1", "gate")))
        run, pid = self.start_gated(["sh", "-c", f"{command}; exit 7"])
        os.kill(pid, signal.SIGTERM)
        report = self.finish_snapshot(run, 7)
        self.assert_snapshot(report, TERMINATED)
        self.assert_managed(report)

    def test_snapshot_and_then_a_crash(self):
        """Mono's crash handler sends SIGTERM to its threads, which must not count."""
        run, pid = self.start_gated(self.mono.command("workers=1", "spinner", "gate", "import"),
                                    "TERM,WINCH")
        os.kill(pid, signal.SIGWINCH)
        self.await_snapshots(run, 1)
        run.finish()
        snapshot, crash = self.in_order()
        self.assert_snapshot(snapshot, None, "SIGWINCH")
        self.assert_managed(snapshot)
        self.assert_calls(thread_where(snapshot, name="spinner"), ("Shop.Workers:Spin ()", None))
        self.assert_top(crashed_thread(crash), *IMPORT_STACK)
        self.assert_complete(crash)


@each_jdk(8, 21)
class Java(Snapshots, JavaCase):
    def test_deadlock_that_ends_before_jitscope_wakes(self):
        """With -Xrs the JVM has no handler, and dies of the signal at once."""
        run = self.start_run(self.jdk.command("stage", "deadlock", "gate", flags=("-Xrs",)),
                             "--snapshot-on", "TERM")
        pid = self.await_rest(run)
        with run.stopped():
            os.kill(pid, signal.SIGTERM)
            await_state(pid, "Z")
        report = self.finish_snapshot(run, TERMINATED)
        self.assert_snapshot(report, TERMINATED)
        self.assert_stage(report)
        self.assertCountEqual([sorted(thread_where(report, tid=tid)["name"] for tid in cycle)
                               for cycle in report["locks"]["deadlocks"]],
                              [["a to b", "b to a"], ["x then y", "y then x"]])

    def test_deadlock_in_a_jvm_that_shuts_down(self):
        run = self.start_run(self.jdk.command("stage", "deadlock", "gate"), "--snapshot-on", "TERM")
        os.kill(self.await_rest(run), signal.SIGTERM)
        self.assert_status(run.wait(), TERMINATED)
        self.assertRegex(run.stderr, r"(?m)^STATE .* at SIGTERM from .*; 4 deadlocked$")
