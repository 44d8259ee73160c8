#!/usr/bin/python3
"""Runs a death of each shape, each BPF program and the host-wide modes on Debian 12's two kernels."""

import json
import re
import shlex
import sys
import unittest
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))

import machine  # noqa: E402
from support import runner  # noqa: E402
from support.case import IMPORT_STACK, Case  # noqa: E402
from support.java import jar, small_jdk  # noqa: E402
from support.java_case import LOAD_STACK, MAIN, WORKER, WORKER_STACK  # noqa: E402
from support.perf import CHECKSUM, PERF, QUICK  # noqa: E402
from support.report import crashed_thread, main_thread, parse, thread_where  # noqa: E402
from support.server import Metrics  # noqa: E402
from support.targets import JITSCOPE, MONO_6_8, library, native  # noqa: E402

QUICK_JVM = ("-Xint", "-XX:+UseSerialGC")


def script():
    def run(name, *command):
        return (f"{JITSCOPE} run --dir /out/{name} -- {shlex.join(map(str, command))} "
                f">/out/{name}.log 2>&1")

    def threads(name, source):
        return f"{JITSCOPE} threads {source} --format json >/out/{name}.json 2>/out/{name}.log"

    mono = MONO_6_8.command("workers=1")
    hot = shlex.join(map(str, MONO_6_8.hot_command("spin=1", "gate", "spin=600000")))
    metered = shlex.join(map(str, MONO_6_8.metered_command("gate", "collect", "tell", "gate",
                                                           "fault_write")))
    traced = shlex.join(map(str, MONO_6_8.traced_command()))
    scrape = ("wget -q -O /out/metrics --header 'Accept: application/openmetrics-text' "
              "http://127.0.0.1:9400/metrics")
    return "\n".join([
        "export JITSCOPE_BPF_LOG=1",
        f"{JITSCOPE} doctor >/out/doctor.log 2>&1; echo $? >/out/doctor",
        run("fault", native(), "idle_threads=50", "fault_write"),
        run("handler", native(), "on_sigsegv=exit_at_once", "fault_write"),
        run("overflow", native(), "overflow"),
        run("import", *mono, "spinner", "catch_nulls=10", "import"),
        run("throw", *mono, "spinner", "throw"),
        run("java", *small_jdk().command("workers=1", "load=die_now", flags=QUICK_JVM)),
        # With no second racer, the main thread spins for ever.
        f"{native()} idle_threads=2 gate race_to_fault </dev/null >spinning &",
        "until grep -q ready spinning; do sleep 1; done; sleep 1",
        threads("live", "-p $!"),
        "kill $!",
        f"(ulimit -c unlimited; exec {native()} idle_threads=2 fault_write)",
        threads("core", "--core core"),
        "mkfifo gate",
        f"{JITSCOPE} run --dir /out/snapshot --snapshot-on WINCH -- {shlex.join(map(str, mono))} "
        "spinner gate exit_with=0 <gate >resting 2>/out/snapshot.log & exec 3>gate",
        "until grep -q ready resting; do sleep 1; done; kill -WINCH $!",
        "until grep -q . /out/snapshot.log; do sleep 1; done; exec 3>&-; wait $!",
        f"{shlex.join(map(str, mono))} gate fresh <gate >started & exec 3>gate",
        "target=$!; until grep -q ready started; do sleep 1; done",
        f"{JITSCOPE} top --format json >/out/top.json 2>/out/top.log; echo $target >/out/top.pid",
        f"{JITSCOPE} watch --dir /out/late -p $target >/out/late.log 2>&1 3>&- &",
        "until grep -q . /out/late.log; do sleep 1; done; exec 3>&-; wait",
        f"{JITSCOPE} run --dir /out/traced --trace 'maximal=all,count=mt,methods=trade/Desk.price,"
        "trigger=method{trade/Desk.price,jstacktrace,,9,1},method{trade/Desk.getNothing,abort}' "
        f"-- {traced} sleep=5000 worker collect orders=10 nothing >/out/traced.log 2>&1",
        f"{traced} quotes gate quotes=5 worker=2 <gate >compiled & exec 3>gate",
        "target=$!; until grep -q ready compiled; do sleep 1; done",
        f"{JITSCOPE} watch --dir /out/broken -p $target --trace count=mt,methods=trade/Desk.quote "
        ">/out/broken.log 2>&1 3>&- &",
        "until grep -q ready /out/broken.log || ! kill -0 $!; do sleep 1; done; exec 3>&-; wait",
        "ip link set lo up",
        f"{JITSCOPE} run --dir /out/metered --metrics-listen 9400 -- {metered} <gate >counted "
        "2>/out/metered.log & exec 3>gate",
        f"until {scrape} && grep -q mono_gc_duration /out/metrics || ! kill -0 $!; do sleep 1; done",
        "echo >&3; until grep -q collections counted || ! kill -0 $!; do sleep 1; done",
        f"{scrape}; cp counted /out; exec 3>&-; wait",
        # One Mono runs before the recording, and has no part in it. The other starts during it.
        f"{hot} </dev/null >hot & echo $! >/out/hot.pid; "
        "until grep -q ready hot || ! kill -0 $!; do sleep 1; done",
        f"HOME=/tmp PATH={Path(PERF).parent} {JITSCOPE} perf record -a {shlex.join(QUICK)} -F 99 -- "
        f"{shlex.join(map(str, MONO_6_8.hot_command('spin=2000')))} >/out/perf.log 2>&1",
        f"kill $!; HOME=/tmp {PERF} script -F pid,ip,sym >/out/samples 2>>/out/perf.log"])


class Guest(Case):
    needs_bpf = False
    metapackage = None
    cache = None

    @classmethod
    def setUpClass(cls):
        assembly = MONO_6_8.assembly()
        files = [JITSCOPE, Path(PERF), *MONO_6_8.hot_assembly().parent.glob("Hot.exe*"),
                 Path("/usr/lib/mono/4.5/System.dll").resolve(), Path("/usr/lib/libmono-native.so"),
                 native(), library(), MONO_6_8.program, *assembly.parent.iterdir(),
                 Path("/etc/mono/config"), Path("/usr/lib/mono/4.5/mscorlib.dll"),
                 *Path("/usr/lib/mono/aot-cache").glob("*/mscorlib.dll.so"),
                 *MONO_6_8.metered_assembly().parent.iterdir(), *jar().parent.iterdir(),
                 *MONO_6_8.traced_assembly().parent.iterdir(),
                 *(path for path in small_jdk().home.rglob("*") if path.is_file())]
        kernel = machine.kernel_image(cls.metapackage, cls.cache)
        cls.results = machine.run(kernel, files, script())

    def report(self, name):
        found = [data for path, data in self.results.items() if path.startswith(f"{name}/crashes/")]
        self.assertEqual(len(found), 1, self.results[f"{name}.log"].decode()[-3000:])
        return parse(found[0])

    def summary_from(self, name):
        self.assertTrue(self.results[f"{name}.json"], self.results[f"{name}.log"].decode()[-3000:])
        return parse(self.results[f"{name}.json"])

    def test_doctor(self):
        self.assertEqual(self.results["doctor"], b"0\n", self.results["doctor.log"].decode()[-3000:])

    def test_native_fault(self):
        report = self.report("fault")
        self.assert_fields(report["cause"], kind="fault", address="0x10", access="write")
        self.assert_calls(crashed_thread(report), ("fault_write", "fault-write"), ("main", "main"))
        self.assertEqual(len(report["threads"]), 51)
        self.assertTrue(1 << 19 < report["memory"]["resident_bytes"] < 1 << 26, report["memory"])
        self.assert_complete(report)

    def test_handler_that_exits(self):
        report = self.report("handler")
        self.assert_top(crashed_thread(report), ("fault_write", "fault-write"))
        self.assert_complete(report)

    def test_native_overflow(self):
        report = self.report("overflow")
        self.assert_fields(report["cause"], kind="stack-overflow")
        self.assert_calls(crashed_thread(report), ("descend", None), ("main", "main"))

    def assert_bystanders(self, report):
        self.assert_calls(thread_where(report, name=WORKER), ("Shop.Workers:Wait ()", "wait"))
        self.assert_calls(thread_where(report, name="spinner"), ("Shop.Workers:Spin ()", None))
        self.assert_complete(report)

    def test_mono_fault(self):
        report = self.report("import")
        self.assert_top(crashed_thread(report), *IMPORT_STACK)
        self.assert_bystanders(report)

    def test_unhandled_exception(self):
        report = self.report("throw")
        self.assert_fields(report["cause"], exception_type="System.InvalidOperationException")
        self.assert_bystanders(report)

    def test_snapshot(self):
        report = self.report("snapshot")
        self.assert_fields(report["cause"], kind="snapshot", signal="SIGWINCH")
        self.assert_bystanders(report)

    def test_kill_after_a_late_attach(self):
        report = self.report("late")
        self.assert_fields(report["cause"], kind="killed")
        self.assert_calls(main_thread(report), ("Shop.Faults:Fresh ()", "fresh"),
                          ("Shop.Program:Main (string[])", "managed-main"))
        self.assert_complete(report)

    def test_killed_jvm(self):
        report = self.report("java")
        self.assert_fields(report["cause"], kind="killed")
        self.assert_calls(thread_where(report, name="main"), ("die_now", None), *LOAD_STACK, MAIN)
        self.assert_calls(thread_where(report, name=WORKER), *WORKER_STACK)
        self.assert_complete(report)

    def test_perf_record_of_the_host(self):
        samples = Counter(int(line.split()[0]) for line in self.results["samples"].decode().splitlines()
                          if line.endswith(f" {CHECKSUM}"))
        log = self.results["perf.log"].decode()[-3000:]
        self.assertEqual(len(samples), 2, log)
        self.assertIn(int(self.results["hot.pid"]), samples)
        self.assertGreater(min(samples.values()), 10, log)

    def test_top_of_the_host(self):
        self.assertEqual(self.results["top.log"], b"")
        (process,) = json.loads(self.results["top.json"])["processes"]
        self.assert_fields(process, pid=int(self.results["top.pid"]), service="Target.exe")

    def test_collections_are_counted(self):
        told = sum(map(int, re.search(rb"collections (\d+) (\d+)", self.results["counted"]).groups()))
        metrics = Metrics(self.results["metrics"].decode())
        self.assertEqual(metrics.total("mono_gc_duration_seconds_count"), told)
        self.assertEqual(self.report("metered")["vitals_history"][-1]["gc_count"], told)

    def test_hook_library_and_recorder(self):
        report = self.report("traced")
        self.assertEqual(report["cause"]["trigger"]["action"], "abort")
        self.assert_fields(report["recorder"], counts={"mt.0": 10, "mt.1": 9, "mt.2": 1})
        self.assertLessEqual({"gc.0", "jit.0", "exception.0", "thread.0", "thread.1", "mt.2"},
                             {event["id"] for event in report["events"]})
        self.assertRegex(self.results["traced.log"].decode(), r"\[2\] trade.Desk:order ")

    def test_hardware_breakpoints(self):
        self.assertRegex(self.results["broken.log"].decode(), r"count mt\.0 +7\n")

    def assert_idlers(self, report):
        idlers = [thread for thread in report["threads"] if not thread.get("main")]
        self.assertEqual(len(idlers), 2)
        for thread in idlers:
            self.assert_calls(thread, ("park", None), ("idle_thread", "idle-thread"))
        return idlers

    def test_live_threads(self):
        report = self.summary_from("live")
        self.assert_fields(main_thread(report), state="running")
        self.assert_top(main_thread(report), ("race_to_fault", None), ("run_step", "run-step"))
        for thread in self.assert_idlers(report):
            self.assert_fields(thread, name="idler", state="sleeping", syscall="pause")
        self.assert_complete(report)

    def test_kernel_core(self):
        report = self.summary_from("core")
        self.assert_fields(report["cause"], kind="fault", signal="SIGSEGV", address="0x10")
        self.assert_calls(crashed_thread(report), ("fault_write", "fault-write"), ("main", "main"))
        self.assert_idlers(report)
        self.assert_complete(report)


class Linux_6_1(Guest):
    metapackage = "linux-image-cloud-amd64"


class Linux_6_12(Guest):
    metapackage = "linux-image-6.12-cloud-amd64"


def main():
    parser = runner.argument_parser(__doc__)
    parser.add_argument("cache", type=Path, help="the folder that keeps the kernels")
    arguments = parser.parse_args()
    Guest.cache = arguments.cache.resolve()
    suites = map(runner.loader(arguments).loadTestsFromTestCase, [Linux_6_1, Linux_6_12])
    return runner.run(unittest.TestSuite(suites), arguments)


if __name__ == "__main__":
    sys.exit(main())
