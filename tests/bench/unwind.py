"""Kills mcs at random moments, and counts the threads that are unwound and named in full."""

import os
import random
import signal
import time
from pathlib import Path

from support.process import Process, wait_until
from support.report import listing
from support.targets import Mono
from workload import (Command, Json, compiler_command, new_store, run_time_s, start,
                      stored_report, watched)

RUNS = 50
TARGET_SHARE = 0.99


def started_runtime(run: Process) -> int | None:
    """The pid of the Mono under `run`, once it has its Finalizer thread."""
    for stat in Path("/proc").glob("[0-9]*/stat"):
        try:
            parent = int(stat.read_bytes().rpartition(b")")[2].split()[1])
            if parent == run.pid and any(comm.read_text() == "Finalizer\n"
                                         for comm in stat.parent.glob("task/*/comm")):
                return int(stat.parent.name)
        except (FileNotFoundError, ProcessLookupError):
            continue
    return None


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
    if not thread["frames"]:
        return "no frames"
    for frame in thread["frames"]:
        if frame["kind"] == "gap":
            return frame["message"]
        # Code outside every module is the JIT's, whatever kind the report gives it.
        if "name" not in frame and (frame["kind"] == "managed" or
                                    frame["kind"] == "native" and "module" not in frame):
            return f"no name for {frame['address']}"
    return None


def measure(mono: Mono, folder: Path, runs: int) -> bool:
    command = compiler_command(mono, folder)
    duration_s = run_time_s(command, folder)
    moments = random.Random(1)
    kills = threads = whole = whole_main = 0
    while kills < runs:
        delay_s = moments.uniform(0, duration_s)
        if not (report := kill_after(delay_s, command, folder)):
            continue
        kills += 1
        threads += report["capture"]["threads_expected"]
        if lost := report["capture"]["threads_expected"] - len(report["threads"]):
            print(f"  kill {kills} at {delay_s:.3f} s: {lost} threads are missing")
        for thread in report["threads"]:
            if reason := flaw(thread):
                print(f"  kill {kills} at {delay_s:.3f} s, {thread.get('name')!a}: {reason}")
                print(listing(thread), flush=True)
            else:
                whole += 1
                whole_main += thread.get("main", False)

    print(f"  {whole} of {threads} threads whole ({whole / threads:.1%}, target "
          f"{TARGET_SHARE:.0%}) in {kills} kills of a {duration_s:.1f} s compilation")
    print(f"  {whole_main} of {kills} for the compiling thread alone")
    return whole / threads >= TARGET_SHARE
