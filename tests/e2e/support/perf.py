"""Runs the real perf beside jitscope, and reads what it reports."""

import re
import shutil
import subprocess
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from .case import Case, require
from .process import TIMEOUT_S, Process
from .targets import JITSCOPE, marked_line

PERF = shutil.which("perf")

# With these, perf does not spend a second on BPF programs, nor copy the kernel's symbols.
QUICK = ("-e", "cpu-clock:u", "-F", "997", "--no-bpf-event")

HOT_SHARE = 0.9
CHECKSUM = "Shop.Hot:Checksum (long,int)"
JAVA_CHECKSUM = "shop.Hot.checksum(JJ)J"


@dataclass(frozen=True)
class Sample:
    pid: int
    time_ns: int
    name: str
    module: str
    place: str  # as in Hot.cs:16

    @property
    def is_generated(self) -> bool:
        """Also if perf knows of no mapping there."""
        return bool(re.search(r"/jitted-|^/tmp/perf-\d+\.map$|^//anon|^\[(unknown|anon:.*)\]$", self.module))


def perf_output(env: dict[str, str], folder: Path, *arguments: str | Path) -> str:
    result = subprocess.run([PERF, *arguments], cwd=folder, env=env, stdin=subprocess.DEVNULL,
                            capture_output=True, text=True, errors="replace", timeout=5 * TIMEOUT_S)
    if result.returncode:
        raise AssertionError(f"perf {arguments} ended with {result.returncode}:\n{result.stderr}")
    return result.stdout


def read_samples(env: dict[str, str], recording: Path, with_lines: bool = True) -> list[Sample]:
    text = perf_output(env, recording.parent, "script", "-i", recording, "--ns", "-G", "-F",
                       "pid,time,ip,sym,dso" + ",srcline" * with_lines)
    found = re.findall(r"^ *(\d+) +(\d+)\.(\d{9}): +\w+ (.*) \((\S+)\)$(?:\n  (\S+:\d+)$)?", text, re.M)
    return [Sample(int(pid), int(seconds + ns), *rest) for pid, seconds, ns, *rest in found]


def place_of(marker: str) -> str:
    return "{}:{}".format(*marked_line(marker))


class PerfCase(Case):
    """perf is on PATH, and has a cache of its own."""

    def setUp(self) -> None:
        require(PERF, "perf is not installed; see `make deps`")
        super().setUp()
        self.put_on_path("perf").symlink_to(PERF)
        self.env |= {"HOME": str(self.folder), "TMPDIR": str(self.new_folder())}
        self.dumps = self.folder / "dumps"
        self.recording = self.folder / "perf.data"

    def perf(self, *arguments: str | Path) -> str:
        return perf_output(self.env, self.folder, *arguments)

    def start_record(self, *arguments: str | Path) -> Process:
        return self.start([JITSCOPE, "perf", "record", *QUICK, *arguments])

    def record(self, *arguments: str | Path, status: int = 0) -> Process:
        process = self.start_record(*arguments).finish()
        self.assert_status(process, status)
        return process

    def samples(self, recording: Path | None = None, with_lines: bool = True) -> list[Sample]:
        return read_samples(self.env, recording or self.recording, with_lines)

    def dump_of(self, pid: int) -> Path:
        return self.dumps / f"jit-{pid}.dump"

    def start_hot(self, command: list[str | Path]) -> Process:
        """For a target whose steps are a spin, a gate and a long spin: it is left in that."""
        target = self.start(command)
        target.await_gate()
        target.open_gate()
        return target

    def assert_hot(self, samples: list[Sample], name: str, marker: str) -> None:
        hot = [sample for sample in samples if (sample.name, sample.place) == (name, place_of(marker))]
        self.assertGreater(len(samples), 50)
        self.assertGreaterEqual(len(hot), HOT_SHARE * len(samples),
                                Counter((sample.name, sample.place) for sample in samples).most_common(9))
