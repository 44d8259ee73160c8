"""The tracepoints against what the runtimes say of themselves, and the recorder in reports."""

import itertools
import json
import os
import re
import signal
from pathlib import Path

from support import report as reports
from support import targets
from support.case import KILLED
from support.java import JDK_17, JDK_21, JDKS
from support.process import tool, wait_until
from support.targets import MONO_6_8, MONOS
from support.trace_case import ALL_RUNTIMES, COMPILED, TraceCase, counts, on, printed

MIB = 1 << 20


def of_id(events, name):
    return [event for event in events if event["id"] == name]


class Recorded(TraceCase):
    def record(self, options, *steps, **more):
        """The events of a whole run."""
        self.last_run = self.trace(f"none,maximal={{{options}}},output=all.trc", *steps, **more)
        return self.events("all.trc")


@on(*ALL_RUNTIMES)
class Events(Recorded):
    def test_a_killed_target_leaves_its_last_collections_and_thread_events_in_order(self):
        run = self.start_traced("", "sleep=200", "collect", "worker", "collect=2", "rester", "gate")
        os.kill(run.await_gate(), signal.SIGKILL)
        report = self.finish_crash(run, KILLED)
        events = report["events"]
        self.assertEqual([event["time"] for event in events], sorted(event["time"] for event in events))

        story = [(event["id"], event["thread"] if event["id"].startswith("thread") else None)
                 for event in events
                 if event["id"] in ("gc.0", "signal.0") or event["thread"].endswith("-worker")]
        # join() returns before the kernel has ended the thread.
        story.remove(("thread.2", "brief-worker"))
        self.assertEqual(story, [("gc.0", None), ("thread.1", "brief-worker"), ("gc.0", None),
                                 ("gc.0", None), ("thread.1", "resting-worker"), ("signal.0", None)])
        self.assert_fields(events[-1], signal="SIGKILL", sender_pid=os.getpid(), sender_uid=0)
        for collection in of_id(events, "gc.0"):
            self.assertEqual(collection["cause"], "user request" if self.is_mono else "System.gc()")
            self.assertLess(0, collection["pause_ns"])
            self.assertLess(MIB, collection["heap_committed_before_bytes"])
            self.assertLess(MIB, collection["heap_committed_after_bytes"])

        rester = reports.thread_where(report, name="resting-worker")
        self.assertEqual(rester["events"][0]["id"], "thread.0")
        self.assertEqual({event["tid"] for event in rester["events"]}, {rester["tid"]})
        self.assertRegex(self.show(), r"(?s)\nBefore +-\d.*GC, paused .*SIGKILL sent by .*\n(.*--all.*\n)?$")

    def test_each_exception_class_and_compilation_has_an_event_with_its_name(self):
        events = self.record("exception,class,jit", "sleep=200", "orders=20000",
                             runtime_flags=() if self.is_mono else COMPILED)
        self.assertEqual([event.get("exception_type") for event in events].count("trade.Refusal"), 2000)
        loaded = [event.get("class") or event.get("assembly") for event in of_id(events, "class.0")]
        self.assertEqual(loaded.count("mscorlib" if self.is_mono else "trade.Refusal"), 1)
        self.assertIn("Traced" if self.is_mono else "trade.Desk", loaded)
        self.assertIn(self.method("price").partition(" ")[0],
                      [event.get("method") for event in of_id(events, "jit.0")])

    def test_safepoints_come_in_pairs_and_hold_the_collections(self):
        events = self.record("safepoint,gc", "sleep=200", "collect=3")
        letters = "".join({"safepoint.0": "(", "safepoint.1": ")", "safepoint.2": "p", "gc.0": "G"}
                          [event["id"]] for event in events)
        self.assertRegex(letters, r"^(\(\)[pG])+\(?$")
        self.assertGreaterEqual(letters.count("G"), 3)
        for end, pause in zip(events[1::3], events[2::3]):
            self.assertEqual(end["pause_ns"], pause["pause_ns"])


@on(*JDKS)
class JavaHeap(Recorded):
    def test_the_heap_before_and_after_is_that_of_the_jvms_own_log(self):
        for collector in "-XX:+UseSerialGC", "-XX:+UseParallelGC", "-XX:+UseG1GC":
            with self.subTest(collector):
                events = self.record("gc", "sleep=200", "churn", "collect",
                                     runtime_flags=(collector, "-verbose:gc", "-Xms64m"))
                logged = re.findall(r"(\d+)([KM])->(\d+)([KM])\(", self.last_run.stdout)
                used = [event for event in events if "heap_used_before_bytes" in event]
                self.assertGreater(len(used), 1)
                # A full collection of JDK 8's and 11's may start with a young one, in one pause.
                self.assertIn(len(logged) - len(used), (0, 1), self.last_run.stdout)
                self.assertEqual(used[-1]["cause"], "System.gc()")
                self.assert_same_size(used[-1]["heap_used_after_bytes"], *logged[-1][2:])
                for event, sizes in zip(used[:-1], logged):
                    self.assertRegex(event["cause"], "Allocation Failure|G1 Evacuation Pause")
                    self.assert_same_size(event["heap_used_before_bytes"], *sizes[:2])
                    self.assert_same_size(event["heap_used_after_bytes"], *sizes[2:])

    def assert_same_size(self, size, number, unit):
        self.assertEqual(size >> (10 if unit == "K" else 20), int(number))

    def test_the_classes_are_those_of_the_jvms_own_log(self):
        events = self.record("class", "sleep=200", "worker", runtime_flags=("-verbose:class",))
        logged = re.findall(r"(?:Loaded|load\s*\]) (?!opened:)(\S+)", self.last_run.stdout)
        # The JVM parses each of its flight recorder's event classes twice, and logs it once.
        loaded = [name for name, _ in itertools.groupby(event.get("class") for event in events)
                  if name and "jdk.internal.event." in name]
        twice = sum("jdk.internal.event." in event.get("class", "") for event in events) - len(loaded)
        self.assertEqual(len(events) - twice, len(logged))

        def ours(names):
            return sorted(name for name in names if re.fullmatch(r"(trade|java\.util\.concurrent)\.\w+", name))

        later = logged[logged.index("trade.Traced"):]
        self.assertLessEqual({"trade.Desk", "java.util.concurrent.Semaphore"}, set(later))
        names = [event.get("class", "") for event in events]
        self.assertEqual(ours(names[names.index("trade.Traced"):]), ours(later))


@on(JDK_21)
class ConcurrentCollector(Recorded):
    def test_its_pauses_get_no_figures_of_the_whole_cycle(self):
        events = self.record("gc", "sleep=200", "collect", runtime_flags=("-XX:+UseZGC",))
        self.assertGreaterEqual(len(events), 3)
        for event in events:
            self.assert_fields(event, heap_used_before_bytes=None, cause="System.gc()")
            self.assertRegex(event["collector"], "^Z")


@on(JDK_17, JDK_21)
class JavaCode(Recorded):
    def test_code_that_is_freed_was_loaded(self):
        events = self.record("jit", "sleep=200", "free",
                             runtime_flags=("-Xbatch", "-XX:SweeperThreshold=0.0001"))
        freed = {event["address"] for event in of_id(events, "jit.1")}
        self.assertTrue(freed)
        self.assertLessEqual(freed, {event["address"] for event in of_id(events, "jit.0")})


@on(JDK_17)
class StrippedJvm(TraceCase):
    def test_a_stripped_jvm_says_what_it_cannot_give(self):
        stripped = JDK_17.stripped_copy(self.new_folder())
        run = self.start_run(stripped.traced_command("sleep=200", "orders=10", "collect"),
                             "--trace", "count={gc,exception,class}").finish()
        self.assertRegex(run.stderr, r"gives no gc\.0, class\.0: .*stripped")
        self.assertEqual(counts(run).keys(), {"exception.0"})


@on(*MONOS)
class MonoEvents(Recorded):
    def test_the_collections_are_those_of_monos_own_log(self):
        self.env |= {"MONO_LOG_LEVEL": "debug", "MONO_LOG_MASK": "gc"}
        events = self.record("gc", "sleep=100", "churn", "collect")
        logged = re.findall(r"GC_(MINOR|MAJOR): \(([^)]+)\)", self.last_run.stdout)
        self.assertGreater(len(logged), 10)
        self.assertEqual([(event["collector"].upper(), event["cause"]) for event in events], logged)

    def test_a_null_reference_is_a_signal_and_then_an_exception(self):
        events = self.record("signal.1,exception", "faults=3")
        self.assertEqual([event.get("signal") or event["exception_type"] for event in events][-6:],
                         3 * ["SIGSEGV", "System.NullReferenceException"])
        self.assertEqual(events[-2]["address"], "0x10")

    def test_code_that_is_freed_was_loaded(self):
        events = [event for event in self.record("jit", "free")
                  if event.get("method", "").endswith(":fleeting")]
        freed = {event["address"] for event in of_id(events, "jit.1")}
        self.assertEqual(len(of_id(events, "jit.0")), 20)
        self.assertTrue(freed)
        self.assertLessEqual(freed, {event["address"] for event in of_id(events, "jit.0")})


@on()
class Buffers(TraceCase):
    def kill_at_gate(self, options, *steps, flags=()):
        run = self.start_traced(options, *steps, "gate", flags=flags)
        os.kill(run.await_gate(), signal.SIGKILL)
        return self.finish_crash(run, KILLED)

    def test_a_flood_overwrites_neither_a_collection_nor_another_threads_events(self):
        report = self.kill_at_gate("maximal=mt,methods=*.quote()", "sleep=100", "collect", "rester=3",
                                   "quotes=5000")
        self.assertEqual(len(of_id(report["events"], "gc.0")), 1)

        def arguments(thread):
            return [event["arguments"] for event in of_id(thread.get("events", []), "mt.0")]

        self.assertEqual(arguments(reports.thread_where(report, name="resting-worker")),
                         ["(0)", "(1)", "(2)"])
        flooder = max(report["threads"], key=lambda thread: len(arguments(thread)))
        self.assertEqual(arguments(flooder)[-20:], [f"({number})" for number in range(4980, 5000)])
        self.assert_fields(report["recorder"], unrecorded=0)

    def test_buffers_sets_how_many_events_a_thread_keeps(self):
        for size, kept in ("2k", 8), ("64k", 256):
            run = self.start_traced(f"none,maximal=mt,methods=*.quote,buffers={size}", "quotes=1000", "gate")
            run.await_gate()
            self.assertEqual(len(self.events("--watcher", run.pid)), kept)

    def test_the_exception_buffer_keeps_what_it_is_given_from_a_flood(self):
        run = self.start_traced("none,maximal=mt,exception=exception,methods=*.quote", "orders=10",
                                "quotes=1000", "gate")
        run.await_gate()
        self.assertIn("trade.Refusal",
                      [event.get("exception_type") for event in self.events("--watcher", run.pid)])

    def test_minimal_keeps_only_the_time_the_thread_and_the_id(self):
        report = self.kill_at_gate("none,minimal=mt,methods=*.quote()", "quotes")
        self.assertEqual([event.keys() - {"time", "tid", "thread", "name"} for event in report["events"]],
                         2 * [{"id", "minimal"}])
        self.assertIn(">???", self.show())

    def test_a_private_report_has_events_with_no_names(self):
        report = self.kill_at_gate("maximal=mt,methods=*.describe()", "sleep=100", "collect",
                                   "describe", "rester", flags=["--private"])
        self.assertLessEqual({"gc.0", "mt.0", "thread.0"}, {event["id"] for event in report["events"]})
        self.assertNotRegex(json.dumps(report), "Desk|long tail|resting|python")

    def test_none_records_nothing(self):
        report = self.kill_at_gate("none", "collect", "worker")
        self.assertEqual(report["events"], [])


@on(MONO_6_8)
class NativeEvents(TraceCase):
    def test_a_thread_name_stays_text(self):
        name = r"a\033[2J\n\377"
        run = self.start_run(["sh", "-c", f"printf '{name}' > /proc/$$/comm"], "--trace", "print=thread")
        (line,) = printed(run.finish())
        self.assertEqual(line.text, f'thread {line.pid} named "a\\x1b[2J\\x0a\ufffd"')

    def test_trace_list_has_the_stable_ids(self):
        listed = json.loads(self.jitscope("trace", "list", "--format", "json").stdout)["tracepoints"]
        self.assertEqual({point["id"]: point["name"] for point in listed}, {
            "gc.0": "collection", "safepoint.0": "safepoint-begin", "safepoint.1": "safepoint-end",
            "safepoint.2": "pause", "jit.0": "code-load", "jit.1": "code-unload",
            "class.0": "class-load", "exception.0": "throw", "thread.0": "thread-start",
            "thread.1": "thread-name", "thread.2": "thread-end", "signal.0": "signal-sent",
            "signal.1": "signal-taken", "mt.0": "method-entry", "mt.1": "method-exit",
            "mt.2": "method-throw"})
        self.assertRegex(self.jitscope("trace", "list").stdout, r"\ngc\.0 +collection +1 +event +gclogger")
        documented = (targets.ROOT / "docs/trace.md").read_text()
        for point in listed:
            self.assertRegex(documented, rf"\| `{point['id']}` \| {point['name']} \| {point['level']} \|")


@on(JDK_17)
class Probes(TraceCase):
    FUNCTIONS = {"gc": "_ZN20SafepointSynchronize5beginEv", "exception": "JVM_FillInStackTrace",
                 "class": "_ZN19ClassLoadingService19notify_class_loadedEP13InstanceKlassb",
                 "jit": "_ZN9CodeCache6commitEP8CodeBlob"}

    def probed(self, pid):
        """The components whose function starts with a breakpoint in that process."""
        base = int(next(line for line in Path(f"/proc/{pid}/maps").read_text().splitlines()
                        if line.endswith("libjvm.so")).partition("-")[0], 16)
        with open(f"/proc/{pid}/mem", "rb") as memory:
            return {component for component, name in self.FUNCTIONS.items()
                    if os.pread(memory.fileno(), 1, base + self.addresses[name]) == b"\xcc"}

    def test_a_tracepoint_that_is_off_has_no_probe(self):
        self.addresses = {line.split()[2]: int(line.split()[0], 16)
                          for line in tool("nm", "--defined-only", JDK_17.libjvm).splitlines()}
        target = self.start_target("gate")
        watcher = self.start_watch([target.pid])
        self.assertEqual(self.probed(target.pid), {"gc"})
        self.set_trace(watcher, "count={exception,class,jit}")
        self.assertEqual(self.probed(target.pid), set(self.FUNCTIONS))
        self.set_trace(watcher, "none,trigger=tpnid{class.0,snap}")
        wait_until(lambda: self.probed(target.pid) == {"class"}, lambda: self.probed(target.pid))
