"""`jitscope threads` and snapshots on JVMs that hang, that refuse jstack, or that left a core."""

import os
import shutil
import signal
from pathlib import Path

from support.case import ABORTED, allow_cores, kernel_cores_usable
from support.java_case import (LOAD_STACK, MAIN, NATIVE_STEP_STACK, SLEEPERS, WORKER, WORKER_STACK,
                               JavaCase, each_jdk)
from support.process import tool, wait_until
from support.report import crashed_thread, frame_named, listing, names, outline, thread_where

# A core holds all that a JVM has reserved.
SMALL = ("-XX:CompressedClassSpaceSize=8m", "-XX:MaxMetaspaceSize=32m",
         "-XX:ReservedCodeCacheSize=8m")
QUICK_GDB = (shutil.which("gdb"), "-nx", "-quiet", "-readnever", "-iex", "set auto-solib-add off",
             "-iex", "set debuginfod enabled off")

# The step "deadlock": each waiter, the kind of its lock, and the lock's owner.
WAITS = (("a to b", "monitor", "b to a"), ("b to a", "monitor", "a to b"),
         ("behind a", "monitor", "a to b"),
         ("x then y", "lock", "y then x"), ("y then x", "lock", "x then y"))
CYCLES = (("a to b", "b to a"), ("x then y", "y then x"))


@each_jdk()
class Sources(JavaCase):
    def assert_waits(self, report, dump, *waits):
        tids = {thread.name: tid for tid, thread in dump.items()}
        for waiter, kind, owner in waits:
            address, class_name = dump[tids[waiter]].awaited
            self.assert_fields(thread_where(report, name=waiter), waits_for={
                "kind": kind, "class": class_name, "address": address,
                "owner": {"tid": tids[owner], "name": owner}})
        self.assert_fields(report["locks"], analysed=True)

    def assert_deadlocks(self, report, dump):
        self.assert_waits(report, dump, ("blocked", "monitor", "owner"), *WAITS)
        self.assertCountEqual([sorted(dump[tid].name for tid in cycle)
                               for cycle in report["locks"]["deadlocks"]], map(list, CYCLES))

    def test_deadlocked_jvm_live_from_a_core_and_killed(self):
        self.env["MALLOC_ARENA_MAX"] = "1"
        target = self.start(self.jdk.command("stage", "deadlock", "gate", flags=SMALL))
        pid = self.await_rest(target)
        dump = self.jstack(pid)
        live = self.summary("-p", pid)
        first_screen = "\n".join(self.jitscope("threads", "-p", str(pid)).stdout.splitlines()[:24])
        core_file = self.folder / "core"
        tool(*QUICK_GDB, "-batch", "-p", str(pid), "-ex", f"gcore {core_file}")
        self.await_states(pid, "S")
        killed = self.watch_kill(target)
        core = self.summary("--core", core_file)

        for source, report in ("live", live), ("core", core), ("killed", killed):
            with self.subTest(source):
                self.assert_equals_jstack(report, dump)
                self.assert_stage(report)
                for name in "main", "blocked", "waiting", "parked", "in native code", *SLEEPERS:
                    self.assertEqual(outline(thread_where(report, name=name)),
                                     outline(thread_where(live, name=name)), name)
        for source, report in ("live", live), ("core", core):
            with self.subTest(f"locks, {source}"):
                self.assert_deadlocks(report, dump)
        with self.subTest("locks, killed"):
            if killed["locks"]["analysed"]:
                self.assert_deadlocks(killed, dump)
            else:
                self.assertTrue(killed["locks"]["reason"])
        with self.subTest("text"):
            self.assertRegex(first_screen, "(?i)deadlock")
            for name in CYCLES[0]:
                self.assertIn(name, first_screen)


@each_jdk(8, 21)
class OutOfReach(JavaCase):
    """States in which jstack gets no answer."""

    def assert_states(self, report, state):
        self.assert_stage(report)
        self.assertEqual({thread["state"] for thread in report["threads"]}, {state})

    def test_stopped_and_then_under_gdb(self):
        target = self.start(self.jdk.command("stage", "gate", "exit=7"))
        pid = self.await_rest(target)
        with target.stopped():
            self.await_states(pid, "T")
            report = self.summary("-p", pid)
            self.await_states(pid, "T")
        with self.subTest("stopped"):
            self.assert_states(report, "stopped")
            # One thread waits for a monitor, whose owner waits for nothing.
            self.assert_fields(report["locks"], analysed=True)
            self.assertFalse(report["locks"].get("deadlocks"))

        gdb = self.start([*QUICK_GDB, "-p", str(pid)])
        gdb.await_output(lambda: "(gdb)" in gdb.stdout)
        self.await_states(pid, "t")
        with self.subTest("under gdb"):
            self.assert_states(self.summary("-p", pid), "traced")
        self.assert_status(gdb.finish(), 0)
        self.assert_status(target.finish(), 7)

    def test_without_signals_or_the_attach_mechanism(self):
        target = self.start(self.jdk.command("stage", "gate", "exit=7",
                                             flags=["-Xrs", "-XX:+DisableAttachMechanism"]))
        self.assert_stage(self.summary("-p", self.await_rest(target)))
        self.assert_status(target.finish(), 7)

    def test_stuck_before_a_safepoint(self):
        target = self.start(self.jdk.command("workers=1", "grinder", "collect", flags=[
            "-XX:+UseSerialGC", "-XX:-TieredCompilation", "-XX:-UseCountedLoopSafepoints",
            "-XX:+SafepointTimeout", "-XX:SafepointTimeoutDelay=1000"]))
        target.await_output(lambda: '"grinder"' in target.stdout + target.stderr)
        report = self.summary("-p", target.pid)
        self.assertIsNone(target.status)

        grinder = thread_where(report, name="grinder", runtime_state="RUNNABLE")
        self.assert_calls(grinder, ("shop.Cold.countDown", "java-count-down"))
        self.assert_fields(grinder["frames"][0], kind="managed", compiled="jit", imprecise=True, line=None)
        self.assertRegex(grinder["frames"][0]["name"], r"^shop\.Hangs\.grind$")
        self.assert_calls(thread_where(report, name="main"), ("java.lang.System.gc", None),
                          ("shop.Target.dispatch", "java-collect"), MAIN)
        self.assert_calls(thread_where(report, name=WORKER), *WORKER_STACK)
        self.assert_complete(report)


@each_jdk(8, 17)
class KernelCore(JavaCase):
    def test_cause_is_the_first_fault(self):
        if not kernel_cores_usable():
            self.skipTest("core_pattern or the hard limit keeps cores out of the working directory")
        self.env["MALLOC_ARENA_MAX"] = "1"
        target = self.start(self.jdk.command("workers=1", "catch_nulls=1000", "hot_load=fault_write",
                                             flags=SMALL), preexec_fn=allow_cores)
        self.assert_status(target.finish(), ABORTED)
        (core,) = self.folder.glob("core*")
        report = self.summary("--core", core)

        self.assert_hotspot(report)
        self.assert_fields(report["cause"], kind="fault", signal="SIGSEGV", address="0x10")
        thread = crashed_thread(report)
        self.assert_top(thread, ("fault_write", "fault-write"), *NATIVE_STEP_STACK)
        self.assert_calls(thread, *LOAD_STACK, MAIN)
        self.assert_fields(frame_named(thread, "shop.Orders.store"), inlined=True)
        self.assert_calls(thread_where(report, name=WORKER), *WORKER_STACK)

    def test_cause_of_a_crash_on_out_of_memory(self):
        if not kernel_cores_usable():
            self.skipTest("core_pattern or the hard limit keeps cores out of the working directory")
        self.env["MALLOC_ARENA_MAX"] = "1"
        target = self.start(self.jdk.command("hoard", flags=[*SMALL, "-XX:+CrashOnOutOfMemoryError"]),
                            preexec_fn=allow_cores)
        self.assert_status(target.finish(), ABORTED)
        (core,) = self.folder.glob("core*")
        self.assert_fields(self.summary("--core", core)["cause"], kind="out-of-memory")


@each_jdk(21, 25)
class Restless(JavaCase):
    """What changes between the copy of a stack and a later read is not shown as one moment."""

    def test_busy_locks_are_no_deadlock(self):
        run = self.start_run(self.jdk.command("lockers", "gate"), "--snapshot-on", "SIGWINCH")
        pid = run.await_gate()
        for count in range(1, 6):
            os.kill(pid, signal.SIGWINCH)
            wait_until(lambda: len(self.report_files()) == count, lambda: f"no snapshot from {run}")
        for report in *self.reports(), self.summary("-p", pid):
            self.assert_fields(report["locks"], deadlocks=None, omits_virtual_threads=None)

    def test_a_virtual_thread_is_not_joined_to_its_later_frames(self):
        pid = self.start(self.jdk.command("switcher", "gate")).await_gate()
        for _ in range(8):
            report = self.summary("-p", pid)
            self.assert_fields(report["locks"], omits_virtual_threads=True)
            for thread in report["threads"]:
                self.assertFalse({"shop.Restless.left", "shop.Restless.right"} <= set(names(thread)),
                                 listing(thread))


@each_jdk(11, 25)
class Snapshot(JavaCase):
    def test_on_sigterm(self):
        run = self.start_run(self.jdk.command("stage", "gate"), "--snapshot-on", "SIGTERM")
        os.kill(self.await_rest(run), signal.SIGTERM)
        self.assert_status(run.wait(), 128 + signal.SIGTERM)
        report = self.only_report(run)
        self.assert_fields(report["cause"], kind="snapshot", signal="SIGTERM")
        self.assertEqual(report["cause"]["sender"]["pid"], os.getpid())
        self.assert_hotspot(report)
        for name, stack in SLEEPERS.items():
            self.assert_calls(thread_where(report, name=name), *stack)
        self.assert_calls(thread_where(report, name="main"), *NATIVE_STEP_STACK, MAIN)


@each_jdk(17)
class CoreOfALivingJvm(JavaCase):
    def test_counters_are_not_read_from_their_file(self):
        self.env["MALLOC_ARENA_MAX"] = "1"
        jvm = self.start(self.jdk.metered_command("gate", "collect", "gate", flags=SMALL))
        pid, core = self.await_rest(jvm), self.folder / "core"
        Path(f"/proc/{pid}/coredump_filter").write_text("0x33")
        tool(*QUICK_GDB, "-batch", "-p", str(pid), "-ex", f"gcore {core}")
        jvm.open_gate()
        jvm.await_gate()
        report = self.summary("--core", core)
        self.assert_fields(report, counters=None, vitals=None, warnings=None)
        self.assertIn("cannot be read", report["counters_missing"])
        self.assert_fields(report["process"], service="shop.Metered")
