"""/metrics, as Prometheus reads it, beside what the runtimes say of themselves."""

import json
import os
import re
import shutil
import signal
import subprocess
import urllib.parse

from support.case import Case, MonoCase, each_mono, require
from support.java import JDK_17
from support.java_case import JavaCase, each_jdk
from support.process import wait_until
from support.server import LISTEN, Server
from support.targets import MONO_6_8, native


class Served:
    def serve_after_steps(self, command, *flags):
        """Runs a command from its first gate to its second. Returns `run` and its server."""
        run = self.start_run(command, *LISTEN, *flags)
        server = Server.of(run)
        server.await_process(run.await_gate(), lambda process: "gc_count" in process["vitals"])
        run.open_gate()
        run.await_gate()
        return run, server

    def settled(self, server, histogram, counter):
        """A scrape in which each collection that the runtime has counted is in the histogram."""
        def agree(metrics):
            counts = [(sample.value, [each.value for each in metrics.find(histogram, **sample.labels)])
                      for sample in metrics.find(counter)]
            return sum(count for count, _ in counts) and all([count] == filed for count, filed in counts)

        return server.await_metrics(agree)


@each_jdk()
class EveryJdk(Served, JavaCase):
    def check_collector(self, flag):
        run, server = self.serve_after_steps(
            self.jdk.metered_command("gate", "collect", "tell", "gate", flags=[flag]))
        metrics = self.settled(server, "jvm_gc_duration_seconds_count", "jvm_gc_collections_total")
        self.assertAlmostEqual(metrics.total("jvm_gc_duration_seconds_sum"),
                               metrics.total("jvm_gc_time_seconds_total"), delta=0.05)
        self.assertGreater(metrics.total("jvm_safepoint_pause_seconds_count"), 1)

        pools = {sample.labels["jvm_memory_pool_name"]
                 for sample in metrics.find("jvm_memory_used_bytes", jvm_memory_type="heap")}
        self.assertEqual(pools, set(re.findall(r"(?m)^pool (.*)", run.stdout)))
        ours = {sample.labels["jvm_gc_name"] for sample in metrics.find("jvm_gc_collections_total")}
        theirs = set(re.findall(r"(?m)^collector (.*)", run.stdout))
        # Before JDK 21 no bean counts G1's remark pauses. ZGC's cycles are no pauses.
        self.assertEqual(ours - {"G1 Concurrent GC"},
                         {name for name in theirs - {"G1 Concurrent GC"} if "Cycles" not in name})

    def test_histogram_counts_each_collection_under_the_beans_names(self):
        others = {8: ["Parallel"], 11: ["Serial"], 17: ["Z"], 25: ["Z", "Parallel", "Serial"]}
        for name in ["G1", *others.get(self.jdk.version, [])]:
            with self.subTest(name):
                self.check_collector(f"-XX:+Use{name}GC")


@each_jdk(25)
class JdkThatCountsOnlyAtCollections(JavaCase):
    def test_heap_in_use_is_unknown_before_the_first(self):
        jvm = self.start(self.jdk.metered_command("gate", "collect", "gate",
                                                  flags=["-XX:+UseParallelGC"]))
        server = Server.of(self.start_watch([jvm.await_gate()], *LISTEN))
        process = server.await_process(jvm.pid, lambda process: "gc_count" in process["vitals"])
        self.assert_fields(process["vitals"], gc_count=0, heap_used_bytes=None)
        self.assertIn("not counted it yet", process["unavailable"]["heap_used_bytes"])
        self.assertEqual(server.metrics().find("jvm_memory_used_bytes"), [])
        self.assertGreater(server.metrics().total("jvm_memory_committed_bytes"), 0)
        jvm.open_gate()
        jvm.await_gate()
        self.assertGreater(server.metrics().total("jvm_memory_used_bytes", jvm_memory_type="heap"), 0)


@each_jdk(17)
class OneJdk(Served, JavaCase):
    def test_watch_counts_from_the_attach(self):
        jvm = self.start(self.jdk.metered_command(
            "collect", "gate", "collect", "threads", "gate",
            flags=["-XX:+UseSerialGC", "-Xbatch", "-XX:-UseDynamicNumberOfCompilerThreads"]))
        server = Server.of(self.start_watch([self.await_rest(jvm)], *LISTEN))
        before = server.metrics()
        self.assertEqual(before.total("jvm_gc_duration_seconds_count"), 0)
        jvm.open_gate()
        self.await_rest(jvm)
        after = server.metrics()

        def growth(metric):
            return after.total(metric) - before.total(metric)

        self.assertGreater(growth("jvm_gc_collections_total"), 1)
        self.assertEqual(growth("jvm_gc_duration_seconds_count"), growth("jvm_gc_collections_total"))
        self.assertEqual(growth("jitscope_process_thread_starts_total"), 25)
        self.assertGreater(growth("jvm_compilations_total"), 0)
        self.assertGreaterEqual(growth("jitscope_process_compilations_total"),
                                growth("jvm_compilations_total"))


@each_mono
class EveryMono(Served, MonoCase):
    def test_histogram_counts_each_collection(self):
        run, server = self.serve_after_steps(
            self.mono.metered_command("gate", "collect", "throw", "threads", "tell", "gate"))
        metrics = self.settled(server, "mono_gc_duration_seconds_count", "mono_gc_collections_total")
        told = re.search(r"collections (\d+) (\d+)", run.stdout).groups()
        self.assertEqual([metrics.total("mono_gc_duration_seconds_count", generation=generation)
                          for generation in ("minor", "major")], list(map(int, told)))
        self.assertGreater(metrics.total("mono_world_pause_seconds_sum"), 0)
        self.assertEqual(metrics.total("mono_exceptions_total"),
                         self.counters(run.await_gate())["counters"]["Exceptions thrown"])
        self.assertGreaterEqual(metrics.total("jitscope_process_thread_starts_total"), 25)
        self.assertGreaterEqual(metrics.total("jitscope_process_compilations_total"),
                                metrics.total("mono_jit_methods_total"))
        self.assertEqual(metrics.find("mono_raw_value"), [])


class Services(Served, Case):
    def setUp(self):
        require(MONO_6_8.program.exists(), "Mono is not installed; see `make deps`")
        super().setUp()

    def test_replicas_restarts_and_crashes(self):
        program = " ".join(map(str, MONO_6_8.metered_command("gate")))
        run = self.start_run(["sh", "-c", f"exec 3<&0; {program} <&3 & {program}; {program}; cat"],
                             *LISTEN)
        server = Server.of(run)

        def replicas(metrics):
            return {sample.labels["replica"]: int(sample.labels["pid"])
                    for sample in metrics.find("jitscope_process_info", service="Metered.exe")}

        def series(metrics):
            return {(sample.name, *sample.labels.items()) for sample in metrics.samples
                    if sample.name != "jitscope_process_info" and
                    sample.labels.get("service") == "Metered.exe"}

        def has_both(metrics):
            return len(metrics.find("mono_gc_duration_seconds_count", generation="minor")) == 2

        before = server.await_metrics(has_both)
        self.assertEqual(set(replicas(before)), {"0", "1"})
        self.assertEqual(before.total("jitscope_crashes_total", service="Metered.exe"), 0)

        # The later child is the one that the shell waits for.
        victim = max(replicas(before).values(), key=lambda pid: children(pid).index(pid))
        os.kill(victim, signal.SIGKILL)
        after = server.await_metrics(
            lambda metrics: has_both(metrics) and victim not in replicas(metrics).values() and
            metrics.total("jitscope_crashes_total", service="Metered.exe", cause="killed"))
        self.assertEqual(series(after), series(before))

        for pid in replicas(after).values():
            os.kill(pid, signal.SIGKILL)
        last = server.await_metrics(lambda metrics: not replicas(metrics) and
                                    metrics.total("jitscope_crashes_total", cause="killed") == 3)
        self.assertEqual(last.total("jitscope_crashes_total", service="Metered.exe"), 3)
        self.assertEqual(last.total("jitscope_lost_records_total"), 0)

    def test_raw_counters_and_hostile_names(self):
        name = 'a"b\\c\nd{}.exe'
        assembly = self.copy_of(MONO_6_8.metered_assembly())
        assembly = assembly.rename(assembly.with_name(name))
        run, server = self.serve_after_steps([MONO_6_8.program, assembly, "gate", "register", "gate"],
                                             "--metrics-raw", "orders*", "--metrics-raw", "ratio",
                                             "--metrics-raw", "no such*")
        run.await_output(lambda: "--metrics-raw 'no such*' matches no counter" in run.stderr)
        raw = {sample.labels["name"]: sample.value
               for sample in server.metrics().find("mono_raw_value", service=name)}
        self.assert_fields(raw, **{'Orders "queued"\n\x1b[31m': 1 << 40, "Ratio": 0.25,
                                   "Ratio (2)": None, "Region": None})

    def test_port_for_a_scraper_has_nothing_else(self):
        run = self.start_run([native(), "gate"], "--metrics-listen", "0")
        port = run.await_output(
            lambda: re.search(r"metrics are at http://127\.0\.0\.1:(\d+)/metrics\n", run.stderr))[1]
        server = Server(int(port), "")
        metrics = server.await_metrics(lambda metrics: metrics.find("jitscope_process_info"))
        self.assertEqual(metrics.total("jitscope_process_threads", service="native"), 1)
        statuses = [server.request(path).status for path in ("/healthz", "/", "/api/v1/processes")]
        self.assertEqual(statuses, [200, 404, 404])
        self.assertFalse((self.store / "token").exists())


def children(pid):
    """The children of that process's parent, oldest first."""
    parent = re.search(r"PPid:\s*(\d+)", open(f"/proc/{pid}/status").read())[1]
    return list(map(int, open(f"/proc/{parent}/task/{parent}/children").read().split()))


class Prometheus(Case):
    def setUp(self):
        for name in "prometheus", "promtool":
            require(shutil.which(name), f"{name} is not installed; see `make deps`")
        require(MONO_6_8.program.exists() and JDK_17.program.exists(),
                "Mono or JDK 17 is not installed; see `make deps`")
        super().setUp()
        targets = [self.start(MONO_6_8.metered_command("throw", "collect", "gate")),
                   self.start(JDK_17.metered_command("collect", "gate"))]
        self.server = Server.of(self.start_watch([target.await_gate() for target in targets],
                                                 *LISTEN, "--metrics-raw", "*"))

    def test_promtool_has_no_complaint_but_of_opentelemetrys_names(self):
        answer = self.server.request("/metrics", {})
        self.assertEqual(answer.headers["Content-Type"], "text/plain; version=0.0.4; charset=utf-8")
        result = subprocess.run(["promtool", "check", "metrics"], input=answer.body,
                                capture_output=True)
        complaints = (result.stdout + result.stderr).decode().splitlines()
        self.assertEqual([line.split()[0] for line in complaints],
                         ["jvm_class_count", "jvm_thread_count"], complaints)
        self.assertTrue(all('"_count" suffix' in line for line in complaints), complaints)

    def test_scrape_and_query(self):
        (self.folder / "prometheus.yml").write_text(json.dumps({"scrape_configs": [{
            "job_name": "jitscope", "scrape_interval": "1s",
            "static_configs": [{"targets": [f"127.0.0.1:{self.server.port}"]}]}]}))
        prometheus = self.start([shutil.which("prometheus"), "--config.file=prometheus.yml",
                                 "--storage.tsdb.path=data", "--web.listen-address=127.0.0.1:0"])
        port = prometheus.await_output(lambda: "Server is ready" in prometheus.stderr and re.search(
            r'"Listening on" address=127\.0\.0\.1:(\d+)', prometheus.stderr))[1]

        def query(text):
            answer = Server(int(port), "").request(f"/api/v1/query?query={urllib.parse.quote(text)}", {})
            return {each["metric"].get("service"): float(each["value"][1])
                    for each in answer.json["data"]["result"]}

        wait_until(lambda: query("up"), lambda: f"no scrape by {prometheus}", 0.1)
        self.assertEqual(query("up"), {None: 1})
        self.assertEqual(query("mono_exceptions_total"), {"Metered.exe": 100})
        heap = query('sum by (service) (jvm_memory_used_bytes{jvm_memory_type="heap"})')
        self.assertTrue(0 < heap["shop.Metered"] < 32 << 20, heap)
