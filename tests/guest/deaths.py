"""A death of each shape, each BPF program, and the host-wide modes that need no daemon."""

import json
import re
import shlex
from collections import Counter
from pathlib import Path

from guest_case import QUICK_JVM, GuestCase, words
from machine import JITSCOPE
from support.case import IMPORT_STACK
from support.java import small_jdk
from support.java_case import LOAD_STACK, MAIN, WORKER, WORKER_STACK
from support.perf import CHECKSUM, PERF, QUICK
from support.report import crashed_thread, main_thread, parse, thread_where
from support.server import Metrics
from support.targets import MONO_6_8, native


def script():
    def run(name, *command):
        return (f"{JITSCOPE} run --dir /out/{name} -- {words(command)} "
                f">/out/{name}.log 2>&1")

    def threads(name, source):
        return f"{JITSCOPE} threads {source} --format json >/out/{name}.json 2>/out/{name}.log"

    mono = MONO_6_8.command("workers=1")
    hot = words(MONO_6_8.hot_command("spin=1", "gate", "spin=600000"))
    metered = words(MONO_6_8.metered_command("gate", "collect", "tell", "gate",
                                                           "fault_write"))
    traced = words(MONO_6_8.traced_command())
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
        f"{JITSCOPE} run --dir /out/snapshot --snapshot-on WINCH -- {words(mono)} "
        "spinner gate exit_with=0 <gate >resting 2>/out/snapshot.log & exec 3>gate",
        "until grep -q ready resting; do sleep 1; done; kill -WINCH $!",
        "until grep -q . /out/snapshot.log; do sleep 1; done; exec 3>&-; wait $!",
        f"{words(mono)} gate fresh <gate >started & exec 3>gate",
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
        f"{words(MONO_6_8.hot_command('spin=2000'))} >/out/perf.log 2>&1",
        f"kill $!; HOME=/tmp {PERF} script -F pid,ip,sym >/out/samples 2>>/out/perf.log"])


class Deaths(GuestCase):
    @classmethod
    def setUpClass(cls):
        cls.boot(script(), Path(PERF), *MONO_6_8.hot_assembly().parent.glob("Hot.exe*"),
                 *MONO_6_8.metered_assembly().parent.iterdir(),
                 *MONO_6_8.traced_assembly().parent.iterdir())

    def report(self, name):
        found = self.reports_in(name)
        self.assertEqual(len(found), 1, self.results[f"{name}.log"].decode()[-3000:])
        return found[0]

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
