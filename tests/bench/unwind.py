"""Kills mcs at random moments, and counts the threads that are unwound and named in full."""

import json
import os
import random
import re
import signal
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from support.process import Process, wait_until
from support.report import listing
from support.targets import JITSCOPE, Mono
from workload import (Command, Json, compiler_command, new_store, wall_time_s, start,
                      stored_report, watched)

RUNS = 50
SAMPLES_PER_KILL = 4
SAMPLES_PER_COMPILATION = 10
TARGET_SHARE = 0.99
LISTED_FRAMES = 12


def has_finalizer(process: Path) -> bool:
    """Each runtime has such a thread from its start to its exit."""
    try:
        return any(comm.read_text().endswith("Finalizer\n") for comm in process.glob("task/*/comm"))
    except (FileNotFoundError, ProcessLookupError):
        return False


def started_runtime(run: Process) -> int | None:
    """The pid of the runtime under `run`, once it has its Finalizer thread."""
    children = Path(f"/proc/{run.pid}/task/{run.pid}/children").read_text().split()
    return next((int(pid) for pid in children if has_finalizer(Path(f"/proc/{pid}"))), None)


def kill_after(delay_s: float, command: Command, folder: Path) -> Json | None:
    """The report of the kill, or None if the compiler finished first."""
    store = new_store(folder)
    with start(watched(command, store), folder) as run:
        compiler = os.pidfd_open(wait_until(lambda: started_runtime(run), lambda: str(run)))
        time.sleep(delay_s)
        try:
            signal.pidfd_send_signal(compiler, signal.SIGKILL)
        except ProcessLookupError:
            pass
        os.close(compiler)
        if run.finish().status == 0:
            return None
        if not (report := stored_report(store)):
            raise RuntimeError(f"no report from {run}")
        return report


def flaw(thread: Json) -> str | None:
    if "incomplete" in thread:
        return thread["incomplete"]["message"]
    if not thread.get("frames"):
        return "no frames"
    for frame in thread["frames"]:
        if frame["kind"] == "gap":
            return frame["message"]
        # Code outside every module is the JIT's, whatever kind the report gives it.
        if "name" not in frame and (frame["kind"] == "managed" or
                                    frame["kind"] == "native" and "module" not in frame):
            return f"no name for {frame['address']}"
    return None


@dataclass
class Tally:
    """Counts the whole threads of reports, and prints each of the others."""

    is_busy: Callable[[Json], bool]
    find_flaw: Callable[[Json], str | None] = flaw
    reports: int = 0
    threads: int = 0
    whole: int = 0
    whole_busy: int = 0

    def add(self, report: Json, moment: str) -> None:
        self.reports += 1
        self.threads += report["capture"]["threads_expected"]
        if lost := report["capture"]["threads_expected"] - len(report["threads"]):
            print(f"  {moment}: {lost} threads are missing")
        for thread in report["threads"]:
            if reason := self.find_flaw(thread):
                print(f"  {moment}, {thread.get('name')!a}: {reason}")
                print(listing(thread, LISTED_FRAMES), flush=True)
            else:
                self.whole += 1
                self.whole_busy += self.is_busy(thread)

    def conclude(self, what: str) -> bool:
        """Prints the shares, and returns whether they meet the target."""
        share = self.whole / self.threads
        print(f"  {self.whole} of {self.threads} threads whole ({share:.1%}, target "
              f"{TARGET_SHARE:.0%}) in {self.reports} {what}")
        print(f"  {self.whole_busy} of {self.reports} for the compiling thread alone", flush=True)
        return share >= TARGET_SHARE


def tally_kills(tally: Tally, command: Command, folder: Path, duration_s: float, runs: int) -> bool:
    moments = random.Random(1)
    while tally.reports < runs:
        delay_s = moments.uniform(0, duration_s)
        if report := kill_after(delay_s, command, folder):
            tally.add(report, f"kill {tally.reports + 1} at {delay_s:.3f} s")
    return tally.conclude(f"kills of a {duration_s:.1f} s compilation")


def sample(compiler: Process, folder: Path) -> Json | None:
    """The compiler's threads, or None if it finished first."""
    with start([JITSCOPE, "threads", "-p", str(compiler.pid), "--format", "json"], folder) as view:
        view.finish()
        if not has_finalizer(Path(f"/proc/{compiler.pid}")):
            return None
        if re.search("ended while|has ended", view.stderr) and compiler.wait().status == 0:
            return None
        if view.status != 0:
            raise RuntimeError(f"failed: {view}")
        return json.loads(view.stdout)


def tally_samples(tally: Tally, command: Command, folder: Path, duration_s: float, samples: int) -> bool:
    moments = random.Random(2)
    while tally.reports < samples:
        with start(command, folder) as compiler:
            compiler.await_output(lambda: has_finalizer(Path(f"/proc/{compiler.pid}")))
            began = time.monotonic()
            while tally.reports < samples:
                time.sleep(moments.uniform(0, 2 * duration_s / SAMPLES_PER_COMPILATION))
                moment = f"sample {tally.reports + 1} at {time.monotonic() - began:.3f} s"
                if not (report := sample(compiler, folder)):
                    break
                tally.add(report, moment)
    return tally.conclude(f"live samples of a {duration_s:.1f} s compilation")


def measure(mono: Mono, folder: Path, runs: int) -> bool:
    command = compiler_command(mono, folder)
    return tally_kills(Tally(lambda thread: thread.get("main", False)), command, folder,
                       wall_time_s(command, folder), runs)
