"""The base class of the HotSpot tests, and what they expect of Target.java's threads."""

import os
import signal
from collections.abc import Callable
from pathlib import Path

from .case import KILLED, Case, require, subclass_for_each
from .java import JDKS, QUICK_TOOL, Jdk
from .java_oracles import DumpedThread, Json, as_jstack_shows, java_frames, parse_jstack
from .process import Process, tool, wait_until
from .report import listing, thread_where

WORKER = "order-queue-worker-number-0"

# Each frame's name and the marker of its line, innermost first. Other frames lie between them.
MAIN = ("shop.Target.main", "java-main")
SLEEP = ("shop.Threads.sleep", "java-sleep")
HOLD = ("shop.Cold.hold", "java-hold")
THREAD_ROOT = ("java.lang.Thread.run", None)
WORKER_STACK = (SLEEP, ("shop.Threads.work", "java-work"), THREAD_ROOT)
NATIVE_STEP_STACK = (
    ("run_step", "run-step"),
    ("Java_shop_Native_runStep", "jni-run-step"),
    ("shop.Native.runStep", None),
    ("shop.Target.dispatch", "java-native-step"),
)
LOAD_STACK = (
    HOLD,
    ("shop.Orders.store", "java-store"),
    ("shop.Orders.onRow", "java-on-row"),
    ("call_java", "call-java"),
    ("Java_shop_Native_callBack", "jni-call-back"),
    ("shop.Native.callBack", None),
    ("shop.Orders.load", "java-load"),
)

# The threads of the step "stage" that sleep, by name.
SLEEPERS = {
    "c1": (SLEEP, HOLD, ("shop.ByC1.inner", "c1-inner"), ("shop.ByC1.middle", "c1-middle"),
           ("shop.ByC1.accept", "c1-accept"), ("shop.Cold.countDown", "java-count-down")),
    "c2": (SLEEP, HOLD, ("shop.ByC2.inner", "c2-inner"), ("shop.ByC2.middle", "c2-middle"),
           ("shop.ByC2.accept", "c2-accept"), ("shop.Cold.countDown", "java-count-down")),
    "osr": (SLEEP, HOLD, ("shop.ByC2.loop", "c2-loop"), THREAD_ROOT),
    "deoptimized": (SLEEP, HOLD, ("shop.Price.apply", "price-apply"),
                    ("shop.Price.accept", "price-accept"), THREAD_ROOT),
    "reflection": (SLEEP, ("shop.Stage.reflected", "java-reflected"),
                   ("java.lang.reflect.Method.invoke", None), ("shop.Stage.reflect", "java-reflect")),
    "callback": (SLEEP, *LOAD_STACK, THREAD_ROOT),
    "compiled callback": (SLEEP, *LOAD_STACK, THREAD_ROOT),
    WORKER: WORKER_STACK,
    "café au lait, s'il vous plaît": WORKER_STACK,
    "заказ-世界-😀-worker": WORKER_STACK,
    "renamed by another thread": WORKER_STACK,
}


def task_states(pid: int) -> set[str]:
    """The state letters of a process's threads."""
    return {stat.read_bytes().rpartition(b")")[2].split()[0].decode()
            for stat in Path(f"/proc/{pid}/task").glob("*/stat")}


class JavaCase(Case):
    """A test of `jdk`. Decorate subclasses with @each_jdk()."""

    jdk: Jdk

    def setUp(self) -> None:
        require(self.jdk.program.exists(),
                f"JDK {self.jdk.version} is not at {self.jdk.home}; see `make deps`")
        super().setUp()

    def await_rest(self, process: Process) -> int:
        """The pid of a JVM at its next gate, once its last thread has gone to sleep too."""
        pid = process.await_gate()
        # A JVM that is killed leaves the socket on which it listens for jstack.
        self.addCleanup(Path(f"/tmp/.java_pid{pid}").unlink, missing_ok=True)
        self.await_states(pid, "S")
        return pid

    def await_states(self, pid: int, letter: str) -> None:
        wait_until(lambda: task_states(pid) == {letter}, lambda: f"states {task_states(pid)}")

    def jstack(self, pid: int) -> dict[int, DumpedThread]:
        dump = parse_jstack(tool(self.jdk.tool("jstack"), *QUICK_TOOL, str(pid), env=self.env))
        self.assertIn("VM Thread", [thread.name for thread in dump.values()])
        self.await_states(pid, "S")
        return dump

    def watch_kill(self, target: Process) -> Json:
        """Attaches to a target, kills it, and returns its one report."""
        watcher = self.start_watch([target.pid])
        os.kill(target.pid, signal.SIGKILL)
        return self.finish_watch(watcher, target.wait(), KILLED)

    def assert_hotspot(self, report: Json) -> None:
        runtime = report["process"]["runtime"]
        self.assertEqual(runtime["name"], "hotspot")
        self.assertRegex(runtime["version"], rf"^(1\.)?{self.jdk.version}\b")

    def assert_equals_jstack(self, report: Json, dump: dict[int, DumpedThread]) -> None:
        """For a JVM with no mounted virtual thread."""
        for tid, theirs in dump.items():
            ours = thread_where(report, tid=tid)
            self.assertEqual(as_jstack_shows(java_frames(ours), theirs.calls), theirs.calls,
                             f"thread {theirs.name!a}\n{listing(ours)}")
            # jstack garbles what is beyond the basic plane.
            if "\ufffd" not in theirs.name:
                self.assert_fields(ours, name=theirs.name, name_source=None)
            if theirs.state:
                self.assert_fields(ours, managed=True, runtime_state=theirs.state,
                                   runtime_record=theirs.record)

    def assert_stage(self, report: Json) -> None:
        """The threads of the step "stage" are there and whole, going by the source."""
        self.assert_hotspot(report)
        for name, stack in SLEEPERS.items():
            thread = thread_where(report, name=name)
            self.assert_calls(thread, *stack)
            self.assert_fields(thread, runtime_state="TIMED_WAITING (sleeping)")
        self.assert_calls(thread_where(report, name="in native code"), ("park", None),
                          *NATIVE_STEP_STACK[:-1], THREAD_ROOT)
        self.assert_complete(report)


def each_jdk(*versions: int) -> Callable[[type], None]:
    """Replaces a JavaCase by one subclass for each of these JDKs, or for all five."""
    jdks = [jdk for jdk in JDKS if jdk.version in versions or not versions]
    return lambda case: subclass_for_each(case, "jdk", jdks)
