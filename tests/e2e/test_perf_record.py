"""`jitscope perf record`: plain perf then has the names, lines and call graphs of generated code."""

import os
import re
import signal
import subprocess
import tempfile
from pathlib import Path

from support.case import MonoCase, each_mono
from support.java import JDK_17
from support.java_case import JavaCase, each_jdk
from support.jitdump import read_counts, read_dump
from support.perf import CHECKSUM, JAVA_CHECKSUM, QUICK, PerfCase, place_of
from support.process import wait_until
from support.targets import JITSCOPE, MONO_6_8

JAVA_MIX = "shop.Hot.mix(J)J"
FOR_EVER = "spin=600000"
BRIEFLY = ("--", "sleep", "0.5")


def generated(samples):
    return [sample for sample in samples if sample.is_generated]


@each_mono
class Mono(MonoCase, PerfCase):
    def test_from_launch(self):
        record = self.record("--", *self.mono.hot_command("spin=1500"))
        self.assert_hot(self.samples(), CHECKSUM, "cs-hot")
        ((written, lost, count),) = read_counts(record.stderr).values()
        self.assertEqual((written, lost), (count, 0))
        self.assertEqual(os.listdir(self.env["TMPDIR"]), [])

        self.assertRegex(self.perf("report", "--stdio", "--sort", "sym,srcline"),
                         rf"(?m)^ +(9\d|100)\.\d+% .*{re.escape(CHECKSUM)} +{place_of('cs-hot')}")
        annotated = self.perf("annotate", "--stdio", "-s", CHECKSUM)
        self.assertRegex(annotated, r"(?s)sum = \(sum \* 31 \+ i\).*idiv")

    def test_late_attach(self):
        target = self.start_hot(self.mono.hot_command("spin=1", "gate", FOR_EVER))
        self.record("-p", str(target.pid), *BRIEFLY)
        self.assert_hot(self.samples(), CHECKSUM, "cs-hot")
        self.assertIsNone(target.status)

    def test_call_graph_through_frames_with_no_frame_pointer(self):
        target = self.start_hot(self.mono.hot_command("spin=1", "gate", FOR_EVER))
        self.record("--call-graph", "dwarf", "-F", "200", "-p", str(target.pid), *BRIEFLY)
        self.assertNotRegex(self.perf("annotate", "--stdio", "-s", CHECKSUM), r"mov +%rsp,%rbp")
        stacks = [re.findall(r"^\s+\w+ (.*)$", stack, re.M)
                  for stack in self.perf("script", "--no-inline", "-F", "ip,sym").split("\n\n")]
        stacks = [stack for stack in stacks if stack[:1] == [CHECKSUM]]
        self.assertGreater(len(stacks), 10)
        for stack in stacks:
            self.assertRegex("\n".join(stack), r"Checksum .*\nShop.Hot:Audit .*\nShop.Hot:<Spin>.*\n"
                             r"System.Collections.Generic.List`1<T_REF>:ForEach .*\nShop.Hot:Spin .*\n"
                             r"Shop.Hot:Main .*\n\(wrapper runtime-invoke\)(?s:.*)\nmono_main\n")

    def test_reused_address_has_the_method_of_its_time(self):
        self.put_mono_on_path()
        record = self.record("--jitdump", self.dumps, "--", *self.mono.hot_command("churn=12"))
        phases = re.findall(r"^phase (\d+) (\d+) (\d+)$", record.stdout, re.M)
        samples = [sample for sample in self.samples(with_lines=False) if ":phase" in sample.name]
        for phase, began, ended in phases:
            self.assertEqual({sample.name for sample in samples if int(began) < sample.time_ns < int(ended)},
                             {f"(wrapper dynamic-method) object:phase{phase} (long)"})
        starts = [load.start for load in read_dump(*self.dumps.iterdir()).loads if ":phase" in load.name]
        self.assertEqual(len(starts), len(phases))
        self.assertLess(len(set(starts)), len(starts), "no address was used again")


@each_jdk()
class Java(JavaCase, PerfCase):
    def test_from_launch(self):
        record = self.record("--", *self.jdk.hot_command("spin=1000"))
        self.assert_hot(generated(self.samples()), JAVA_CHECKSUM, "java-hot")
        ((written, lost, count),) = read_counts(record.stderr).values()
        self.assertEqual((written, lost), (count, 0))

    def test_late_attach(self):
        target = self.start_hot(self.jdk.hot_command("spin=500", "gate", FOR_EVER))
        self.record("-p", str(target.pid), *BRIEFLY)
        self.assert_hot(self.samples(), JAVA_CHECKSUM, "java-hot")


class JavaOptions(JavaCase, PerfCase):
    jdk = JDK_17

    def test_call_graph_by_frame_pointers(self):
        target = self.start_hot(self.jdk.hot_command("spin=500", "gate", FOR_EVER, flags=[
            "-XX:+PreserveFramePointer", "-XX:CompileCommand=dontinline,shop.Hot::*"]))
        self.record("-g", "-p", str(target.pid), *BRIEFLY)
        self.assertRegex(self.perf("script", "--no-inline", "-F", "ip,sym"),
                         r"checksum.*\n.* (shop.Hot.spin.*|Interpreter)\n.* Interpreter\n.* call_stub\n")

    def test_lines_between_safepoints(self):
        leaf = ("-XX:-TieredCompilation", "-XX:CompileCommand=dontinline,shop.Hot::mix")
        record = self.record("--", *self.jdk.hot_command("mix=1000", flags=leaf))
        self.assertIn("-XX:+DebugNonSafepoints", record.stderr)
        self.assertEqual({sample.place for sample in self.samples() if sample.name == JAVA_MIX}, {""})

        record = self.record("--", *self.jdk.hot_command("mix=1000", flags=[
            *leaf, "-XX:+UnlockDiagnosticVMOptions", "-XX:+DebugNonSafepoints"]))
        self.assertNotIn("safepoint", record.stderr)
        self.assert_hot([sample for sample in self.samples() if sample.name == JAVA_MIX], JAVA_MIX, "java-mix")

    def test_stripped_jvm(self):
        record = self.record("--", *self.jdk.stripped_copy(self.new_folder()).hot_command("spin=1500"))
        self.assertIn("libjvm.so is stripped", record.stderr)
        self.assert_hot(generated(self.samples()), JAVA_CHECKSUM, "java-hot")


class Scopes(MonoCase, PerfCase):
    mono = MONO_6_8

    def start_spinning(self, *prefix):
        return self.start_hot([*prefix, *self.mono.hot_command("spin=1", "gate", FOR_EVER)])

    def test_two_runtimes_and_after_they_have_exited(self):
        mono = self.start_spinning()
        java = self.start_hot(JDK_17.hot_command("spin=500", "gate", FOR_EVER))
        self.record("-p", f"{mono.pid},{java.pid}", "--", "sleep", "1")
        for target in mono, java:
            target.send_signal(signal.SIGKILL)
            target.wait()
        samples = self.samples()
        self.assert_hot([sample for sample in samples if sample.pid == mono.pid], CHECKSUM, "cs-hot")
        self.assert_hot([sample for sample in samples if sample.pid == java.pid], JAVA_CHECKSUM, "java-hot")

    def test_container_that_cannot_see_the_output(self):
        host = self.start_spinning("unshare", "--pid", "--mount", "--fork", "--mount-proc", "sh", "-c",
                                   f'cd / && mount -t tmpfs none {self.folder} && exec "$@"', "sh")
        pid = int(Path(f"/proc/{host.pid}/task/{host.pid}/children").read_text())
        self.assertIn("ready 1\n", host.stdout)
        self.record("-p", str(pid), *BRIEFLY)
        with self.subTest("alive"):
            self.assert_hot(self.samples(), CHECKSUM, "cs-hot")
            self.assertIn("idiv", self.perf("annotate", "--stdio", "-s", CHECKSUM))
        os.kill(pid, signal.SIGKILL)
        host.wait()
        with self.subTest("gone"):
            self.assert_hot(self.samples(), CHECKSUM, "cs-hot")

    def test_interrupt(self):
        target = self.start_spinning()
        record = self.start_record("-p", str(target.pid))
        wait_until(self.recording.exists, lambda: f"no recording from {record}")
        began = Path(f"/proc/{target.pid}/schedstat").read_text().split()[0]
        wait_until(lambda: int(Path(f"/proc/{target.pid}/schedstat").read_text().split()[0]) > int(began) + 6e8,
                   lambda: "the target does not run")
        os.killpg(record.pid, signal.SIGINT)
        self.assert_status(record.wait(), 128 + signal.SIGINT)
        self.assert_hot(self.samples(), CHECKSUM, "cs-hot")

    def test_outputs_and_formats(self):
        scope = ("-p", str(self.start_spinning().pid), "--", "sleep", "0.3")
        # perf takes any file whose path starts like this one's for a perf map.
        like_a_map = Path(self.enterContext(tempfile.TemporaryDirectory(prefix="perf-", dir="/tmp")))
        odd = self.new_folder() / "a,b.data"
        for output, options in ((like_a_map / "data", ["-N", "-o", like_a_map / "data"]),
                                (odd, [f"--output={odd}", "-k", "mono"]),
                                (self.folder / "packed", ["-z", "-qopacked"]),
                                (self.recording, ["-e", "task-clock:u", "--sample-cpu"])):
            with self.subTest(options):
                self.record(*options, *scope)
                self.assert_hot(self.samples(output), CHECKSUM, "cs-hot")
        with self.subTest("pipe"):
            piped = subprocess.run([JITSCOPE, "perf", "record", *QUICK, *scope], cwd=self.folder,
                                   env=self.env, capture_output=True, check=True)
            (self.folder / "piped").write_bytes(piped.stdout)
            self.assert_hot(self.samples(self.folder / "piped"), CHECKSUM, "cs-hot")

    def test_recording_outlives_a_failed_injection(self):
        (self.folder / "perf.data.jit").touch()
        piped = subprocess.run([JITSCOPE, "perf", "record", *QUICK, *self.mono.hot_command("spin=1000")],
                               cwd=self.folder, env=self.env, capture_output=True)
        self.assertEqual(piped.returncode, 1)
        (self.folder / "IN").write_bytes(piped.stdout)
        self.assert_status(self.jitscope(*re.search(r"try again: jitscope (.*)", piped.stderr.decode())[1].split()), 0)
        self.assert_hot(self.samples(self.folder / "OUT"), CHECKSUM, "cs-hot")

    def test_mistyped_command_leaves_no_dumps(self):
        record = self.start_record("--", "absent").finish()
        self.assertNotEqual(record.status, 0)
        self.assertNotIn("try again", record.stderr)
        self.assertEqual(os.listdir(self.env["TMPDIR"]), [])

    def test_command_keeps_its_options_and_its_status(self):
        record = self.record("sh", "-c", 'echo "$@"; exit 7', "sh", "-p", "1", "-o", "x", status=7)
        self.assertEqual(record.stdout, "-p 1 -o x\n")
        self.assertIn("no process in the recording has a dump", record.stderr)

    def test_lines_despite_samples_in_our_own_probes(self):
        self.jitscope("perf", "record", "-e", "cpu-clock", "--", *self.mono.hot_command("burst=3000"))
        self.assertIn("[jitscope ", self.perf("report", "--stdio", "--sort", "dso,srcline"))

    def test_refusals(self):
        os.mkfifo(self.folder / "fifo")
        for arguments, status, pattern in ((["-k", "boottime", "true"], 2, "CLOCK_MONOTONIC"),
                                           (["--no-timestamp", "true"], 2, "their times"),
                                           (["-o", "fifo", "true"], 2, "is a pipe"),
                                           (["--switch-output", "true"], 2, "several files"),
                                           (["--jitdump-limit", "1", "true"], 2, "64K"),
                                           (["-p", "x"], 2, "not a process id"),
                                           (["-p", "2147483647"], 1, "no process")):
            with self.subTest(arguments):
                self.assert_one_line_error(self.start_record(*arguments), status, pattern)
        self.env["PATH"] = str(self.new_folder())
        self.assert_one_line_error(self.start_record("true"), 1, "no perf on PATH")
