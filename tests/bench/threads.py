"""Times `jitscope threads -p` beside the JDK's own tools, on one JVM with 200 parked threads."""

import json
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from support.java import Jdk
from support.process import tool
from support.targets import JITSCOPE, environment
from workload import Command, spread, start

RUNS = 15
WORKERS = 200
MIXED_RUNS_MAX = 5
JSTACK_TARGET = 3
MIXED_TARGET = 40


def wall_time_s(command: Command) -> float | None:
    """From the start to the exit, with the output going to a file. None if the command fails."""
    with tempfile.TemporaryFile() as output:
        began = time.monotonic()
        result = subprocess.run(command, stdin=subprocess.DEVNULL, stdout=output, stderr=output,
                                env=environment())
        seconds = time.monotonic() - began
        output.seek(0)
        # jhsdb may end with status 0 after an exception of its own.
        return None if result.returncode or b"InternalError" in output.read() else seconds


def check_report(command: Command) -> None:
    """A quick report counts only if it has what jstack's has."""
    report = json.loads(tool(*command, "--format", "json"))
    whole = [thread for thread in report["threads"] if "incomplete" not in thread and
             any(frame.get("name", "").startswith("shop.") and "line" in frame
                 for frame in thread["frames"])]
    if len(whole) < WORKERS:
        raise RuntimeError(f"only {len(whole)} threads have their Java frames")


def compare(label: str, theirs: list[float | None], ours_s: float, target: int) -> bool:
    seconds = [run for run in theirs if run is not None]
    if len(seconds) < len(theirs):
        print(f"  {label:<22}fails on this JVM, so there is nothing to compare")
        return True
    ratio = statistics.median(seconds) / ours_s
    print(f"  {label:<22}{spread(seconds)}: {ratio:.1f} times as long, target {target}")
    return ratio >= target


def measure(jdk: Jdk, folder: Path, runs: int) -> bool:
    with start(jdk.command(f"workers={WORKERS}", "gate"), folder) as jvm:
        pid = str(jvm.await_gate())
        ours: Command = [JITSCOPE, "threads", "-p", pid]
        jstack: Command = [jdk.tool("jstack"), pid]
        mixed: Command = ([jdk.tool("jstack"), "-m", pid] if jdk.version == 8
                          else [jdk.tool("jhsdb"), "jstack", "--mixed", "--pid", pid])
        check_report(ours)
        tool(*jstack)  # Its first run also waits for the JVM to start the attach listener.

        ours_s, jstack_s, mixed_s = [], [], []
        for run in range(runs):
            if (seconds := wall_time_s(ours)) is None:
                raise RuntimeError(f"{ours} failed")
            ours_s.append(seconds)
            jstack_s.append(wall_time_s(jstack))
            if run % max(runs // MIXED_RUNS_MAX, 1) == 0:
                mixed_s.append(wall_time_s(mixed))

    if None in jstack_s:
        raise RuntimeError(f"{jstack} failed")
    median_s = statistics.median(ours_s)
    print(f"  {'jitscope threads -p':<22}{spread(ours_s)}")
    return (compare("jstack", jstack_s, median_s, JSTACK_TARGET) &
            compare("jstack -m" if jdk.version == 8 else "jhsdb jstack --mixed", mixed_s, median_s,
                    MIXED_TARGET))
