#!/usr/bin/python3
"""Runs one death of each shape on Debian 12's two kernels, in QEMU. Usage: run.py CACHE-FOLDER"""

import shlex
import sys
import unittest
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))

import machine  # noqa: E402
from support.case import IMPORT_STACK, Case  # noqa: E402
from support.report import crashed_thread, main_thread, parse, thread_where  # noqa: E402
from support.targets import JITSCOPE, MONO_6_8, library, native  # noqa: E402

WORKER = "order-queue-worker-number-0"


def script():
    def run(name, *command):
        return (f"{JITSCOPE} run --dir /out/{name} -- {shlex.join(map(str, command))} "
                f">/out/{name}.log 2>&1")

    mono = MONO_6_8.command("workers=1")
    return "\n".join([
        "export JITSCOPE_BPF_LOG=1",
        f"{JITSCOPE} doctor >/out/doctor.log 2>&1; echo $? >/out/doctor",
        run("fault", native(), "idle_threads=50", "fault_write"),
        run("handler", native(), "on_sigsegv=exit_at_once", "fault_write"),
        run("overflow", native(), "overflow"),
        run("import", *mono, "spinner", "catch_nulls=10", "import"),
        run("throw", *mono, "spinner", "throw"),
        "mkfifo gate",
        f"{shlex.join(map(str, mono))} gate fresh <gate >started & exec 3>gate",
        "target=$!; until grep -q ready started; do sleep 1; done",
        f"{JITSCOPE} watch --dir /out/late -p $target >/out/late.log 2>&1 3>&- &",
        "until grep -q . /out/late.log; do sleep 1; done; exec 3>&-; wait"])


class Guest(Case):
    needs_bpf = False
    metapackage = None

    @classmethod
    def setUpClass(cls):
        assembly = MONO_6_8.assembly()
        files = [JITSCOPE, native(), library(), MONO_6_8.program, *assembly.parent.iterdir(),
                 Path("/etc/mono/config"), Path("/usr/lib/mono/4.5/mscorlib.dll"),
                 *Path("/usr/lib/mono/aot-cache").glob("*/mscorlib.dll.so")]
        kernel = machine.kernel_image(cls.metapackage, Path(sys.argv[1]).resolve())
        cls.results = machine.run(kernel, files, script())

    def report(self, name):
        found = [data for path, data in self.results.items() if path.startswith(f"{name}/crashes/")]
        self.assertEqual(len(found), 1, self.results[f"{name}.log"].decode()[-3000:])
        return parse(found[0])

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

    def test_kill_after_a_late_attach(self):
        report = self.report("late")
        self.assert_fields(report["cause"], kind="killed")
        self.assert_calls(main_thread(report), ("Shop.Faults:Fresh ()", "fresh"),
                          ("Shop.Program:Main (string[])", "managed-main"))
        self.assert_complete(report)


class Linux_6_1(Guest):
    metapackage = "linux-image-cloud-amd64"


class Linux_6_12(Guest):
    metapackage = "linux-image-6.12-cloud-amd64"


if __name__ == "__main__":
    unittest.main(defaultTest=["Linux_6_1", "Linux_6_12"], argv=sys.argv[:1], verbosity=2)
