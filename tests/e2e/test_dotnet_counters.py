"""The counters, metrics and events of .NET, beside what the runtime says of itself."""

import json
import os
import signal

from support.case import KILLED
from support.dotnet import DotnetCase, each_dotnet
from support.server import LISTEN, Server
from support.trace_case import counts, printed

COLLECTORS = {"workstation": {"DOTNET_gcServer": "0"},
              "server": {"DOTNET_gcServer": "1", "DOTNET_GCHeapCount": "2"}}
COLLECTIONS = ("collect_one=0", "collect_one=1", "collect_one=2", "collect_one=background", "collect_one=0")

# No thread of the runtime's own compiles while the figures are compared.
STEADY = {"DOTNET_TieredCompilation": "0"}


@each_dotnet()
class Counters(DotnetCase):
    def own_counters(self):
        return {name: int(value) for name, value in
                map(str.split, (self.folder / "counters.txt").read_text().splitlines())}

    def test_values_equal_the_runtimes_own(self):
        for collector, settings in COLLECTORS.items():
            for steps in COLLECTIONS, COLLECTIONS[:4]:
                with self.subTest(collector, last=steps[-1]):
                    self.env |= settings | STEADY
                    target = self.start(self.dotnet.command(*steps, "tell_counters"))
                    pid = target.await_gate()
                    with target.stopped():
                        ours = self.counters(pid)["counters"]
                    theirs = self.own_counters()
                    self.assertGreaterEqual(theirs["dotnet.gc.collections"], len(steps))
                    self.assertEqual({name: ours.get(name) for name in theirs}, theirs)

    def test_exceptions_and_threads_and_what_cannot_be_read(self):
        target = self.start(self.dotnet.command("gate", "catch_nulls=7", "workers=3", "gate"))
        before = self.counters(target.await_gate())["counters"]
        target.open_gate()
        sample = self.counters(target.await_gate())
        growth = {name: value - before[name] for name, value in sample["counters"].items()}
        self.assert_fields(growth, **{"dotnet.exceptions": 7, "dotnet.thread.count": 3,
                                      "dotnet.thread.count.background": 3})
        self.assert_fields(sample["counters"], **{"dotnet.thread.count.unstarted": 0,
                                                  "dotnet.thread.count.dead": 0})
        self.assertIn("only managed code", sample["unavailable"]["dotnet.thread_pool.queue.length"])

    def test_metrics_count_each_collection(self):
        run = self.start_run(self.dotnet.command("gate", *COLLECTIONS, "tell_counters"), *LISTEN)
        server, pid = Server.of(run), run.await_gate()
        process = server.await_process(pid, lambda process: "gc_count" in process["vitals"])
        self.assert_fields(process, service="Target.dll")
        self.assertIn("none yet", process["unavailable"]["heap_used_bytes"])
        run.open_gate()
        run.await_gate()
        theirs = self.own_counters()
        metrics = server.await_metrics(
            lambda metrics: metrics.total("dotnet_gc_duration_seconds_count") == theirs["dotnet.gc.collections"])
        self.assertEqual(metrics.total("dotnet_gc_collections_total"), theirs["dotnet.gc.collections"])
        self.assertEqual(metrics.total("dotnet_gc_collections_total", gc_heap_generation="gen2"),
                         theirs["dotnet.gc.collections.gen2"])
        self.assertEqual(metrics.total("dotnet_gc_last_collection_heap_size_bytes", gc_heap_generation="loh"),
                         theirs["dotnet.gc.last_collection.heap.size.loh"])
        self.assertAlmostEqual(metrics.total("dotnet_gc_pause_time_seconds_total"),
                               theirs["dotnet.gc.pause.time"] / 1e6)
        self.assertGreaterEqual(metrics.total("dotnet_suspension_pause_seconds_count"), len(COLLECTIONS))

        (listed,) = json.loads(self.jitscope("ps", "-p", str(pid), "--format", "json").stdout)["processes"]
        self.assert_fields(listed["runtime"], name="coreclr", version=self.dotnet.framework.name)
        self.assertRegex(self.jitscope("top", "-p", str(pid), "--once").stdout, r"Target\.dll")


@each_dotnet()
class Events(DotnetCase):
    def record(self, components, command):
        run = self.start_run(command, "--trace", f"none,maximal={{{components}}},output=all.trc").finish()
        self.assert_status(run, 0)
        text = self.jitscope("trace", "show", "--format", "json", "all.trc").stdout
        return run, [json.loads(line) for line in text.splitlines()]

    def test_collections_have_the_runtimes_own_figures(self):
        for collector, settings in COLLECTORS.items():
            with self.subTest(collector):
                self.env |= settings
                steps = [step for step in COLLECTIONS if "background" not in step]
                run, events = self.record("gc", self.dotnet.command(*steps))
                induced = [event for event in events if event["cause"].endswith(" Induced")]
                self.assertEqual([event["collector"] for event in induced], len(steps) * [collector])
                self.assertEqual(["{} {heap_used_before_bytes} {heap_used_after_bytes}".format(
                    event["cause"].split()[0], **event) for event in induced], run.stdout.splitlines())

    def test_exceptions_compilations_and_threads_have_their_names(self):
        _, events = self.record("exception,jit,thread", self.dotnet.traced_command("orders=2000", "faults=3",
                                                                                   "worker"))
        thrown = [event["exception_type"] for event in events if event["id"] == "exception.0"]
        self.assertEqual(thrown, 200 * ["trade.Refusal"] + 3 * ["System.NullReferenceException"])
        self.assertIn("trade.Desk.price", [event["method"] for event in events if event["id"] == "jit.0"])
        self.assertIn(("thread.1", "brief-worker"), [(event["id"], event["thread"]) for event in events])

    def test_a_killed_target_leaves_its_last_collections(self):
        run = self.start_run(self.dotnet.traced_command("collect=3", "gate"))
        os.kill(run.await_gate(), signal.SIGKILL)
        report = self.finish_crash(run, KILLED)
        self.assertEqual([event["id"] for event in report["events"] if not event["id"].startswith("thread")][-4:],
                         3 * ["gc.0"] + ["signal.0"])
        self.assert_fields(report["vitals"], gc_count=3)

    def test_breakpoints_count_the_entries_of_a_method(self):
        options = ("--trace", "count=mt,print=mt,methods=*.quote")
        steps = ("quotes", "gate", "quotes=20", "worker=5")
        self.env |= STEADY
        target = self.start(self.dotnet.traced_command(*steps))
        watcher = self.start_watch([target.await_gate()], *options)
        self.assert_status(target.finish(), 0)
        self.assertEqual(counts(watcher.finish()), {"mt.0": 25})
        self.assertEqual({line.text for line in printed(watcher)}, {">trade.Desk.quote"})

        run = self.start_run(self.dotnet.traced_command(*steps), *options)
        run.await_gate()
        run.await_output(lambda: "a breakpoint is on" in run.stderr)
        self.assert_status(run.finish(), 0)
        self.assertEqual(counts(run), {"mt.0": 25})

    def test_a_trigger_prints_the_stack_of_the_thrower(self):
        run = self.start_run(self.dotnet.traced_command("sleep=500", "orders=10", "sleep=300"),
                             "--trace", "trigger=tpnid{exception.0,jstacktrace}").finish()
        lines = [line.text for line in printed(run)]
        stack = lines[lines.index("jstacktrace at exception.0 (exception trade.Refusal)"):]
        self.assertTrue(any("trade.Desk.price" in line for line in stack), stack)

    def test_a_long_pause_gets_a_snapshot(self):
        run = self.start_run(self.dotnet.traced_command("sleep=500", "collect=3", "sleep=300"),
                             "--snapshot-on", "pause>0.01ms").finish()
        self.assert_status(run, 0)
        (report,) = self.reports()
        self.assertEqual(report["cause"]["trigger"]["action"], "long-pause")
        self.assertGreater(report["cause"]["trigger"]["event"]["pause_ns"], 10000)
