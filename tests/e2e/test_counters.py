"""`jitscope counters` beside the runtimes' own tools, and the counters in reports."""

import json
import os
import re
import signal
from datetime import datetime

from support.case import ABORTED, KILLED, Case, MonoCase, each_mono
from support.java import QUICK_TOOL
from support.java_case import JavaCase, each_jdk
from support.process import tool
from support.targets import JITSCOPE, native

HOSTILE_NAME = 'Orders "queued"\n\x1b[31m'


@each_jdk()
class EveryJdk(JavaCase):
    def jcmd_counters(self, pid):
        text = tool(self.jdk.tool("jcmd"), *QUICK_TOOL, str(pid), "PerfCounter.print", env=self.env)
        # jcmd adds the fields of the area's header, which are no counters.
        text = re.sub(r"(?m)^sun\.perfdata\..*", "", text)
        return {name: value[1:-1] if value.startswith('"') else int(value)
                for name, value in re.findall(r'(?m)^([\w.]+)=(-?\d+|".*")$', text)}

    def test_values_equal_jcmd(self):
        pid = self.await_rest(self.start(self.jdk.metered_command("collect", "gate")))
        before = self.counters(pid)["counters"]
        theirs = self.jcmd_counters(pid)
        sample = self.counters(pid)
        after = sample["counters"]
        self.assertEqual(sample["unavailable"], {})
        self.assertEqual(set(after), set(theirs))
        # A JVM that lacks it would be taken to be starting for ever.
        self.assertIn("sun.rt.internalVersion", after)

        steady = {name: value for name, value in after.items() if before.get(name) == value}
        self.assertGreater(len(steady), 0.8 * len(theirs))
        self.assertGreater(steady["sun.gc.collector.0.invocations"], 0)
        self.assertEqual(steady, {name: theirs[name] for name in steady})
        self.assertEqual(sample["meta"]["sun.gc.collector.0.time"],
                         dict(section="sun.gc", type="long", unit="ns", variance="monotonic"))


@each_jdk(17)
class OneJdk(JavaCase):
    def test_without_shared_memory_and_while_stopped(self):
        jvm = self.start(self.jdk.metered_command(
            "collect", "gate", flags=["-XX:+PerfDisableSharedMem", "-XX:+UseSerialGC"]))
        pid = jvm.await_gate()
        self.assertNotIn("hsperfdata", open(f"/proc/{pid}/maps").read())
        with jvm.stopped():
            counters = self.counters(pid, "sun.gc.lastCause", "collector.1.inv")["counters"]
        self.assertEqual(counters, {"sun.gc.lastCause": "System.gc()",
                                    "sun.gc.collector.1.invocations": 1})

    def test_in_other_namespaces(self):
        jvm = self.start(["unshare", "--pid", "--fork", "--mount-proc", "--kill-child",
                          *self.jdk.metered_command("gate", flags=["-XX:+PerfDisableSharedMem"])])
        self.assertEqual(jvm.await_gate(), 1)
        pid = int(open(f"/proc/{jvm.pid}/task/{jvm.pid}/children").read())
        self.assertEqual(self.counters(pid, "javaCommand")["counters"],
                         {"sun.rt.javaCommand": "shop.Metered gate"})

    def test_jvm_that_keeps_no_counters(self):
        jvm = self.start(self.jdk.metered_command("gate", flags=["-XX:-UsePerfData"]))
        self.assert_one_line_error(self.start([JITSCOPE, "counters", "-p", str(jvm.await_gate())]),
                                   1, "-XX:-UsePerfData")
        report = self.watch_kill(jvm)
        self.assert_fields(report, counters=None, vitals=None)
        self.assertIn("-XX:-UsePerfData", report["counters_missing"])
        self.assertIn("-XX:-UsePerfData", self.show())

    def test_report_of_a_kill_has_the_last_values_and_collections(self):
        run = self.start_run(self.jdk.metered_command("gate", "collect", "gate",
                                                      flags=["-XX:+UseSerialGC"]))
        run.await_gate()
        run.open_gate()
        pid = run.await_gate()
        living = self.counters(pid, "sun.gc.collector.*.invocations")["counters"]
        os.kill(pid, signal.SIGKILL)
        report = self.finish_crash(run, KILLED)

        self.assert_fields(report["counters"], **living)
        self.assertNotIn("sun.rt.javaCommand", report["counters"])
        self.assertEqual(report["vitals"]["gc_count"], sum(living.values()))
        history = report["vitals_history"]
        self.assertEqual(history[-1]["gc_count"], sum(living.values()))
        self.assertEqual(history, sorted(history, key=lambda sample: sample["gc_count"]))
        self.assertLess(history[-1]["heap_used_bytes"], history[-1]["heap_limit_bytes"])
        self.assertRegex(self.show(), r"(?m)^GC end .* before, .* used")

        private = self.show_report("--private")
        self.assert_fields(private, counters=None, vitals=report["vitals"], vitals_history=history)


@each_mono
class EveryMono(MonoCase):
    def start_metered(self, *steps):
        target = self.start(self.mono.metered_command(*steps))
        return target, target.await_gate()

    def test_values_equal_those_of_stats(self):
        target = self.start(self.mono.metered_command("collect", "dump", flags=("--stats",)))
        target.await_gate()
        target.open_gate()
        sample = self.counters(target.await_gate())
        theirs = re.findall(r"(?m)^(.*?) *: (-?[\d.]+)( ms)?$",
                            (self.folder / "stats.txt").read_text())
        self.assertGreater(len(theirs), 100)
        compared, seen = 0, set()
        for name, value, is_time in theirs:
            name += " (2)" if name in seen else ""
            seen.add(name)
            # The calls between the dump and the gate count as changes of the thread's state.
            if (sample["meta"][name]["section"] == "System" or name in sample["unavailable"] or
                    name.startswith("Coop ")):
                continue
            ours = sample["counters"][name]
            if is_time:
                ours /= {"100ns": 10_000, "us": 1000}[sample["meta"][name]["unit"]]
            self.assertAlmostEqual(ours, float(value), delta=0.0051 if is_time else 0, msg=name)
            compared += 1
        self.assertGreater(compared, len(theirs) - 20)
        self.assertGreater(sample["counters"]["Minor GC collections"], 0)

    def test_service_chooses_among_the_pids(self):
        pids = [self.start_metered("gate")[1], self.start([native(), "gate"]).await_gate()]
        scope = ("counters", "--once", "--format", "json", "-p", ",".join(map(str, pids)), "--service")
        self.assert_fields(json.loads(self.jitscope(*scope, "Metered*").stdout), pid=pids[0])
        self.assertIn("no running process", self.jitscope(*scope, "shop", status=1).stderr)

    def test_procfs_stands_in_for_callbacks(self):
        target, pid = self.start_metered("gate")
        with target.stopped():
            counters = self.counters(pid, "System/*")["counters"]
            status = open(f"/proc/{pid}/status").read()
        for name, label in ("Virtual Bytes", "VmSize"), ("Private Bytes", "VmData"):
            self.assertEqual(counters[name], int(re.search(rf"{label}:\s*(\d+)", status)[1]) * 1024)
        self.assertEqual(counters["Total Time"], counters["User Time"] + counters["System Time"])

    def test_exceptions_contentions_and_work_items(self):
        target, pid = self.start_metered("gate", "throw", "contend", "work", "gate")
        before = self.counters(pid, "PerfCounters/*")["counters"]
        target.open_gate()
        after = self.counters(target.await_gate(), "PerfCounters/*")["counters"]
        self.assertEqual(after["Exceptions thrown"] - before["Exceptions thrown"], 100)
        self.assertEqual(after["Thread pool work items"] - before["Thread pool work items"], 5)
        self.assertGreater(after["Lock contentions"], before["Lock contentions"])

    def test_stream_gains_the_counters_that_a_program_registers(self):
        target, pid = self.start_metered("gate", "register", "gate")
        stream = self.start([JITSCOPE, "counters", "-p", str(pid), "--hz", "50", "--format", "json"])
        stream.await_output(lambda: "\n" in stream.stdout)
        target.open_gate()
        target.await_gate()
        stream.await_output(lambda: re.search(r'"Unmapped".*\n', stream.stdout))
        text = self.jitscope("counters", "-p", str(pid), "--once", "runtime/").stdout
        target.finish()
        self.assert_status(stream.wait(), 0)
        self.assertIn(f"process {pid} has ended", stream.stderr)

        samples = [json.loads(line) for line in stream.stdout.splitlines()]
        self.assertNotIn("Region", samples[0]["meta"])
        sample = next(sample for sample in samples if "Unmapped" in sample["meta"])
        self.assert_fields(sample["counters"], **{
            HOSTILE_NAME: 1 << 40, "Ratio": 0.25, "Region": "north", "Ratio (2)": None,
            "By callback": None, "Unmapped": None})
        self.assertEqual(sample["meta"][HOSTILE_NAME],
                         dict(section="Runtime", type="long", unit="bytes", variance="variable"))
        for name, reason in ("Ratio (2)", "finite"), ("By callback", "callback"), ("Unmapped", "read"):
            self.assertIn(reason, sample["unavailable"][name])
        self.assertIn(r"\x1b[31m", text)
        self.assertNotIn("\x1b", text)

    def test_report_of_a_fault_has_the_last_values_and_collections(self):
        run = self.start_run(self.mono.metered_command("tell", "gate", "collect", "throw", "tell",
                                                       "fault_write"))
        thrown = self.counters(run.await_gate())["counters"]["Exceptions thrown"]
        report = self.finish_crash(run, ABORTED)
        minor, major = map(int, re.findall(r"collections (\d+) (\d+)", run.stdout)[-1])
        self.assert_fields(report["counters"], **{"Minor GC collections": minor,
                                                  "Major GC collections": major})
        self.assert_fields(report["vitals"], gc_count=minor + major, exceptions=thrown + 100,
                           heap_used_bytes=None)
        self.assertEqual(report["vitals_history"][-1]["gc_count"], minor + major)


@each_mono
class Streams(MonoCase):
    def test_count_rate_and_several_processes(self):
        targets = [self.start(self.mono.metered_command("gate")) for _ in range(2)]
        pids = [target.await_gate() for target in targets]
        arguments = ("counters", "-p", ",".join(map(str, pids)), "--hz", "100", "--count", "3")
        lines = self.jitscope(*arguments, "--format", "JSON", "compiled METHODS").stdout.splitlines()
        samples = [json.loads(line) for line in lines]
        self.assertEqual([sample["pid"] for sample in samples], pids * 3)
        self.assertEqual({name for sample in samples for name in sample["counters"]},
                         {"Compiled methods"})
        first, last = (datetime.fromisoformat(samples[i]["time"]) for i in (0, -1))
        self.assertGreater(last, first)

        table = self.jitscope(*arguments, "jit/compiled*").stdout
        self.assertEqual(len(re.findall(r"(?m)^Compiled methods +\d+$", table)), 2, table)
        self.assertEqual(len(re.findall(r"(?m)^Compiled methods +\d+ +0/s$", table)), 4, table)
        self.assert_one_line_error(self.start([JITSCOPE, *arguments, "jit", "no such thing"]), 1,
                                   "no counter matches 'no such thing'")

    def test_child_of_vfork_loses_its_parents_counters_at_exec(self):
        parent = self.start(self.mono.metered_command("vfork_cat"))
        stream = self.start([JITSCOPE, "counters", "-p", str(parent.await_gate()), "--hz", "50",
                             "--format", "json", "Compiled methods"])
        stream.await_output(lambda: "Compiled methods" in stream.stdout)
        parent.open_gate()
        stream.await_output(lambda: "none of Mono, HotSpot and .NET" in stream.stdout)
        self.assert_status(parent.finish(), 0)


class BadInput(Case):
    def test_usage(self):
        for arguments, words in ((["--once"], "-p"), (["-p", "1", "--hz", "101"], "--hz"),
                                 (["-p", "1", "--hz", "nan"], "--hz"),
                                 (["-p", "1", "--hz", "0"], "--hz"),
                                 (["-p", "1", "--count", "0"], "--count"),
                                 (["-p", "1", "--once", "--hz", "2"], "--once"),
                                 (["-p", "1", "--format", "mono"], "--format")):
            with self.subTest(arguments):
                self.assertIn(words, self.jitscope("counters", *arguments, status=2).stderr)

    def test_process_without_counters(self):
        target = self.start([native(), "gate"])
        command = [JITSCOPE, "counters", "-p", str(target.await_gate())]
        self.assert_one_line_error(self.start(command), 1, "none of Mono, HotSpot and .NET")
        target.finish()
        self.assert_one_line_error(self.start(command), 1, str(target.pid))
