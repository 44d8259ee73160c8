"""HotSpot's frames, names and states, live and at a kill, against jstack and the source."""

import os
import re
import signal
from pathlib import Path

from support.case import ABORTED, KILLED
from support.java_case import LOAD_STACK, MAIN, NATIVE_STEP_STACK, JavaCase, each_jdk
from support.java_oracles import as_jstack_shows, java_frames
from support.process import tool
from support.report import crashed_thread, frame_named, main_thread, names, thread_where

STATES = {"RUNNABLE", "TIMED_WAITING (sleeping)", "BLOCKED (on object monitor)",
          "WAITING (on object monitor)", "TIMED_WAITING (on object monitor)", "WAITING (parking)",
          "TIMED_WAITING (parking)"}


class StageCase(JavaCase):
    def assert_live_and_killed(self, target):
        """Checks a JVM at a gate after the step "stage", and returns both reports."""
        pid = self.await_rest(target)
        dump = self.jstack(pid)
        self.assertLessEqual(STATES, {thread.state for thread in dump.values()})
        reports = {"live": self.summary("-p", pid), "killed": self.watch_kill(target)}
        for source, report in reports.items():
            with self.subTest(source):
                self.assert_equals_jstack(report, dump)
                self.assert_stage(report)
        return reports

    def assert_flags_change_nothing(self, *flags):
        # The collection moves the threads' objects and their names.
        self.assert_live_and_killed(self.start(self.jdk.command("stage", "collect", "gate",
                                                                flags=flags)))


@each_jdk()
class Frames(StageCase):
    def assert_jit_did_as_planned(self, log):
        def events(method):
            return re.findall(rf"(\d) +shop\.{method} .*?(made not entrant|$)", log, re.M)

        self.assertEqual(events("ByC1::accept"), [("3", "")])
        self.assertIn(("4", ""), events("ByC2::accept"))
        self.assertNotIn(("4", "made not entrant"), events("ByC2::accept"))
        self.assertIn(("4", ""), events("ByC2::loop @"))
        self.assertIn(("4", "made not entrant"), events("Price::accept"))

    def assert_how_compiled(self, report):
        def assert_frame(thread, method, **fields):
            self.assert_fields(frame_named(thread_where(report, name=thread), f"shop.{method}"),
                               kind="managed", **fields)

        for thread, inner, outer in (("c1", "ByC1.inner", "ByC1.accept"),
                                     ("c2", "ByC2.inner", "ByC2.accept"),
                                     ("deoptimized", "Price.apply", "Price.accept")):
            assert_frame(thread, "Cold.hold", compiled="interpreted", inlined=None,
                         signature="(ILjava/lang/String;)V", bytecode_index=5)
            assert_frame(thread, inner, compiled="jit", inlined=True, signature="(I)V")
            assert_frame(thread, outer, compiled="jit", inlined=None)
        assert_frame("osr", "ByC2.loop", compiled="jit")
        assert_frame("callback", "Native.callBack", compiled="interpreted", native_method=True)
        assert_frame("compiled callback", "Native.callBack", compiled="jit", native_method=True)

    def test_parked_threads_equal_jstack(self):
        target = self.start(self.jdk.command("stage", "collect", "gate",
                                             flags=["-XX:+PrintCompilation"]))
        target.await_gate()
        self.assert_jit_did_as_planned(target.stderr)
        for source, report in self.assert_live_and_killed(target).items():
            with self.subTest(source):
                self.assert_how_compiled(report)
                self.assert_calls(thread_where(report, name="main"), ("gate", "gate"),
                                  *NATIVE_STEP_STACK, MAIN)
                self.assertEqual(report["process"]["service"], "shop.Target")
                self.assertFalse(main_thread(report).get("managed"), "it is the launcher's thread")

    def test_code_compiled_under_run_equals_jstack(self):
        run = self.start_run(self.jdk.command("stage", "gate", from_jar=True))
        pid = self.await_rest(run)
        dump = self.jstack(pid)
        os.kill(pid, signal.SIGKILL)
        report = self.finish_crash(run.wait(), KILLED)
        self.assert_equals_jstack(report, dump)
        self.assert_stage(report)
        self.assert_how_compiled(report)
        self.assertEqual(report["process"]["service"], "checkout.jar")


# The default collector is Parallel on JDK 8 and G1 since, but Serial on a small machine.
@each_jdk(8, 25)
class G1(StageCase):
    def test_without_compressed_pointers(self):
        self.assert_flags_change_nothing("-XX:+UseG1GC", "-XX:-UseCompressedOops")


@each_jdk(17)
class Serial(StageCase):
    def test_without_class_data_sharing(self):
        self.assert_flags_change_nothing("-XX:+UseSerialGC", "-Xshare:off")


@each_jdk(21)
class Parallel(StageCase):
    def test_with_compressed_pointers(self):
        self.assert_flags_change_nothing("-XX:+UseParallelGC")


# JDK 25 has only the generational ZGC, whose pointers differ from those of JDK 17's.
@each_jdk(17, 25)
class Zgc(StageCase):
    def test_coloured_pointers(self):
        self.assert_flags_change_nothing("-XX:+UseZGC", "-Xmx128m")


@each_jdk(25)
class CompactHeaders(StageCase):
    def test_with_g1(self):
        self.assert_flags_change_nothing("-XX:+UseG1GC", "-XX:+UseCompactObjectHeaders")


@each_jdk(8, 17)
class Stripped(StageCase):
    def setUp(self):
        super().setUp()
        self.stripped = self.jdk.stripped_copy(self.new_folder())
        self.assertNotIn(".symtab", tool("readelf", "--sections", self.stripped.libjvm))

    def test_parked_threads_equal_jstack(self):
        target = self.start(self.stripped.command("stage", "gate"))
        self.assertIn(str(self.stripped.libjvm), Path(f"/proc/{target.await_gate()}/maps").read_text())
        self.assert_live_and_killed(target)

    def test_jni_fault(self):
        report = self.crash(self.stripped.command("hot_load=fault_write"), ABORTED)
        self.assert_fields(report["cause"], kind="fault", signal="SIGSEGV", address="0x10")
        self.assert_top(crashed_thread(report), ("fault_write", "fault-write"))
        self.assert_calls(crashed_thread(report), *NATIVE_STEP_STACK, *LOAD_STACK, MAIN)


@each_jdk(11, 25)
class Hosted(JavaCase):
    def test_libjvm_loaded_after_the_attach(self):
        host = self.start(self.jdk.hosted_command("stage", "gate"))
        pid = host.await_gate()
        self.assertNotIn("libjvm", Path(f"/proc/{pid}/maps").read_text())
        watcher = self.start_watch([pid])
        host.open_gate()
        dump = self.jstack(self.await_rest(host))
        live = self.summary("-p", pid)
        os.kill(pid, signal.SIGKILL)
        killed = self.finish_watch(watcher, host.wait(), KILLED)
        for source, report in ("live", live), ("killed", killed):
            with self.subTest(source):
                self.assert_equals_jstack(report, dump)
                self.assert_stage(report)
                self.assert_calls(main_thread(report), MAIN, ("host_java", "host-java"),
                                  ("main", None))


@each_jdk(21, 25)
class VirtualThreads(JavaCase):
    DEPTHS = {"mounted": 0, "remounted": 200, "remounted-compiled": 200}

    def assert_carrier(self, ours, theirs, depth):
        self.assert_fields(ours, name=theirs.name, incomplete=None)
        self.assert_calls(ours, ("park", None), *NATIVE_STEP_STACK[:-1],
                          ("shop.Virtual.pin", "virtual-pin"),
                          *[("shop.Virtual.descend", "virtual-bottom")] * (depth > 0),
                          *[("shop.Virtual.descend", "virtual-descend")] * (depth - 1),
                          ("java.lang.VirtualThread.run", None),
                          ("jdk.internal.vm.Continuation.run", None))
        self.assertEqual(names(ours).count("shop.Virtual.descend"), depth)

        stack = java_frames(ours)
        border = [frame["name"] for frame in stack].index("jdk.internal.vm.Continuation.run")
        self.assertEqual(as_jstack_shows(stack[border:], theirs.calls), theirs.calls)
        if self.jdk.version >= 25:
            # jstack has no line for the native method that enters a continuation.
            virtual = [frame for frame in stack[:border] if not frame["name"].endswith("enterSpecial")]
            self.assertEqual(as_jstack_shows(virtual, theirs.virtual_calls), theirs.virtual_calls)

    def test_mounted_and_remounted(self):
        target = self.start(self.jdk.command(
            "virtual", "collect", "gate", flags=["-Djdk.virtualThreadScheduler.parallelism=3"]))
        dump = self.jstack(self.await_rest(target))
        ids = dict(re.findall(r"^virtual (\S+) (\d+)$", target.stdout, re.M))
        reports = {"live": self.summary("-p", target.pid), "killed": self.watch_kill(target)}

        for source, report in reports.items():
            for name, depth in self.DEPTHS.items():
                with self.subTest(f"{source}, {name}"):
                    ours = thread_where(report, virtual_thread={"name": name, "id": int(ids[name])})
                    self.assert_carrier(ours, dump[ours["tid"]], depth)
