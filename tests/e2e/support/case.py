"""The base classes of the tests: a temporary folder, ways to run jitscope, and assertions."""

import json
import os
import re
import resource
import shutil
import sys
import tempfile
import unittest
from collections.abc import Iterable
from pathlib import Path

from . import report as reports
from . import targets
from .process import Process, wait_until

NOBODY = 65534
ABORTED, KILLED, SEGFAULTED = 134, 137, 139

# The step "import", from the fault to Main: each frame's name and the marker of its line.
IMPORT_STACK = (
    ("fault_write", "fault-write"),
    ("(wrapper managed-to-native) Shop.Native:fault_write ()", None),
    ("Shop.Orders:Store (int)", "store"),
    ("Shop.Orders:OnRow ()", "on-row"),
    ("(wrapper native-to-managed) Shop.Orders:OnRow ()", None),
    ("call_back", "call-back"),
    ("(wrapper managed-to-native) Shop.Native:call_back (Shop.Native/Callback)", None),
    ("Shop.Orders:Import (string)", "import"),
    ("Shop.Program:Run (string)", "run-import"),
    ("Shop.Program:Main (string[])", "managed-main"),
)


def require(condition, reason):
    """Skips the test for want of something that CI must have."""
    if condition:
        return
    if os.environ.get("CI") == "true":
        raise AssertionError(f"{reason}, and CI=true forbids skipping")
    raise unittest.SkipTest(reason)


def kernel_cores_usable() -> bool:
    """Whether allow_cores() makes the kernel write a file core* in the working directory."""
    pattern = Path("/proc/sys/kernel/core_pattern").read_text()
    return (pattern.startswith("core") and "/" not in pattern
            and resource.getrlimit(resource.RLIMIT_CORE)[1] == resource.RLIM_INFINITY)


def allow_cores() -> None:
    """For preexec_fn."""
    resource.setrlimit(resource.RLIMIT_CORE, (resource.RLIM_INFINITY, resource.RLIM_INFINITY))


class Case(unittest.TestCase):
    """Commands run in `folder`, and jitscope keeps its reports under `store`."""

    maxDiff = None
    needs_bpf = True

    def setUp(self):
        if self.needs_bpf:
            require(os.geteuid() == 0, "loading BPF programs needs root")
            require(Path("/sys/kernel/btf/vmlinux").exists(), "this kernel has no BTF")
        self.folder = Path(tempfile.mkdtemp(prefix="jitscope-test-")).resolve()
        self.folder.chmod(0o755)
        self.addCleanup(shutil.rmtree, self.folder)
        self.env = dict(targets.environment())
        self.new_store()

    def new_folder(self):
        folder = Path(tempfile.mkdtemp(dir=self.folder))
        folder.chmod(0o755)
        return folder

    def new_store(self):
        self.store = self.new_folder() / "store"

    def copy_of(self, program):
        """A copy of a built target, with the files beside it, that the test may damage."""
        return shutil.copytree(program.parent, self.new_folder() / "copy") / program.name

    def put_on_path(self, name):
        """Where to make a program of that name, for the commands to find."""
        folder = self.new_folder()
        self.env["PATH"] += f":{folder}"
        return folder / name

    # Running

    def start(self, command, **options):
        return self.enterContext(Process(command, cwd=self.folder, env=self.env, **options))

    def jitscope(self, *arguments, status=0):
        process = self.start([targets.JITSCOPE, *arguments]).finish()
        self.assert_status(process, status)
        return process

    def run_command(self, command, *flags):
        return [targets.JITSCOPE, "run", "--dir", self.store, *flags, "--", *command]

    def start_run(self, command, *flags, **options):
        """Starts `jitscope run` with a new, empty store."""
        self.new_store()
        return self.start(self.run_command(command, *flags), **options)

    def start_watch(self, pids, *flags):
        """Starts `jitscope watch` with a new, empty store, and waits until it is ready."""
        self.new_store()
        watcher = self.start([targets.JITSCOPE, "watch", "--dir", self.store, *flags, "-p",
                              ",".join(map(str, pids))])
        watcher.await_output(lambda: re.search(r"\bready\b", watcher.stderr))
        return watcher

    def crash(self, command, status, *flags, **options):
        """The one report of a command under `run`."""
        return self.finish_crash(self.start_run(command, *flags, **options), status)

    def finish_crash(self, run, status):
        self.assert_status(run.finish(), status)
        report = self.only_report(run)
        self.assertEqual(report["process"]["exit_status"], status)
        self.assertRegex(run.stderr, r"(?m)^CRASH ")
        return report

    def watch_crash(self, target, status):
        """Attaches to a target at its next gate, lets it go on, and returns its one report."""
        watcher = self.start_watch([target.await_gate()])
        return self.finish_watch(watcher, target, status)

    def finish_watch(self, watcher, target, status):
        self.assert_status(target.finish(), status)
        self.assert_status(watcher.finish(), 0)
        report = self.only_report(watcher)
        self.assertEqual(report["process"]["exit_status"], status)
        return report

    def summary(self, *arguments):
        """The report of `jitscope threads`."""
        text = self.jitscope("threads", "--format", "json", *map(str, arguments)).stdout
        return reports.parse(text.encode(errors="surrogateescape"))

    def counters(self, pid: int, *patterns: str) -> dict:
        """One sample of `jitscope counters`."""
        return json.loads(self.jitscope("counters", "-p", str(pid), "--once", "--format", "json",
                                        *patterns).stdout)

    def show(self, *arguments):
        return self.jitscope("crashes", "show", "--dir", self.store, *arguments).stdout

    def show_report(self, *arguments):
        text = self.show("--format", "json", *arguments)
        return reports.parse(text.encode(errors="surrogateescape"))

    # Reports

    def report_files(self):
        return sorted(self.store.glob("crashes/*.json"))

    def reports(self):
        return [reports.parse(path.read_bytes()) for path in self.report_files()]

    def only_report(self, process):
        found = self.reports()
        self.assertEqual(len(found), 1, f"reports from {process}")
        return found[0]

    def await_hung_report(self, run):
        """The report of a crash whose handler has not ended, once `run` has announced it."""
        run.await_output(lambda: re.search(r"(?m)^CRASH ", run.stderr))
        wait_until(lambda: any("handler" in report["cause"] for report in self.reports()),
                   lambda: f"no report of a hung handler from {run}")
        report = self.only_report(run)
        self.assertEqual(report["cause"]["handler"], "hung")
        self.assertNotIn("exit_status", report["process"])
        self.assertIsNone(run.status, "the target was not left alone")
        return report

    # Assertions

    def assert_status(self, process, status):
        self.assertEqual(process.status, status, f"status of {process}")

    def assert_fields(self, actual, **expected):
        """None stands for a field that must be absent."""
        self.assertEqual({key: actual.get(key) for key in expected}, expected, ascii(actual)[:2000])

    def assert_no_report(self, run, status):
        self.assert_status(run.finish(), status)
        self.assertEqual([report["cause"] for report in self.reports()], [])
        self.assertNotIn("CRASH", run.stderr)

    def assert_top(self, thread, *expected):
        """The stack starts with exactly these (name, marker) frames."""
        self._assert_frames(thread, reports.frames(thread)[:len(expected)], expected)

    def assert_calls(self, thread, *expected):
        """The stack holds these (name, marker) frames in order, perhaps with others between."""
        remaining = iter(reports.frames(thread))
        found = [next((frame for frame in remaining if frame.get("name") == name), {})
                 for name, _ in expected]
        self._assert_frames(thread, found, expected)

    def _assert_frames(self, thread, frames, expected):
        actual = [(frame.get("name"), marker and reports.place(frame))
                  for frame, (_, marker) in zip(frames, expected)]
        wanted = [(name, marker and targets.marked_line(marker)) for name, marker in expected]
        self.assertEqual(actual, wanted, "\n" + reports.listing(thread))

    def assert_complete(self, report):
        for thread in report["threads"]:
            if "incomplete" in thread or not thread["frames"]:
                self.fail(f"thread {thread.get('name')!a} is cut short:\n{reports.listing(thread)}")
        count = len(report["threads"])
        self.assert_fields(report["capture"], threads_expected=count, threads_captured=count,
                           lost_records=None)
        self.assertTrue(report["complete"])

    def assert_one_line_error(self, process, status, *patterns):
        self.assert_status(process.finish(), status)
        self.assertEqual(process.stdout, "")
        self.assertEqual(len(process.stderr.splitlines()), 1, process.stderr)
        for pattern in patterns:
            self.assertRegex(process.stderr, pattern)


class MonoCase(Case):
    """A test of `mono`. Decorate subclasses with @each_mono."""

    mono = None

    def setUp(self):
        require(self.mono.program.exists(),
                f"Mono {self.mono.version} is not at {self.mono.prefix}; see `make deps`")
        super().setUp()

    def mono_crash(self, status, *steps):
        return self.crash(self.mono.command(*steps), status)

    def take_mono_crash_file(self):
        """Reads and removes the one summary that Mono's own crash handler wrote."""
        (path,) = self.folder.glob("mono_crash.*.json")
        summary = json.loads(path.read_bytes())
        path.unlink()
        return summary

    def put_mono_on_path(self):
        """Any other Mono that a script starts may die before its file has been examined."""
        self.put_on_path("mono").symlink_to(self.mono.program)

    def assert_import_crash(self, report):
        self.assert_fields(report["cause"], kind="fault", signal="SIGSEGV", code="SEGV_MAPERR",
                           address="0x10", access="write")
        runtime = report["process"]["runtime"]
        self.assertEqual(runtime["name"], "mono")
        self.assertRegex(runtime["version"], rf"^{re.escape(self.mono.version)}\.")
        self.assert_top(reports.crashed_thread(report), *IMPORT_STACK)


def subclass_for_each(case: type, attribute: str, runtimes: Iterable) -> None:
    """Adds a subclass for each runtime to the module of `case`, named like Deaths_6_8."""
    for runtime in runtimes:
        name = f"{case.__name__}_{str(runtime.version).replace('.', '_')}"
        subclass = type(name, (case,), {attribute: runtime, "__module__": case.__module__})
        setattr(sys.modules[case.__module__], name, subclass)


def each_mono(case):
    """Replaces a MonoCase by one subclass for each Mono."""
    subclass_for_each(case, "mono", targets.MONOS)
