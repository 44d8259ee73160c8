"""Ten times the threads, methods and processes: a watcher attaches, sees them killed, and reports.

The memory is the peak of the anonymous memory of the watcher and its workers together.
"""

import contextlib
import functools
import os
import re
import signal
import time
from collections.abc import Iterator
from pathlib import Path

import burst
from comparison import Pairs, Row, alternate, size
from runtimes import MAIN_RUNTIMES, name_of
from support.process import wait_until
from support.targets import JITSCOPE, MONO_6_8
from workload import Command, new_store, start

RUNS = 5
GROWTH_TARGET = 12
POLL_S = 0.005


def anonymous_bytes(pid: int) -> int:
    """Of a process and its descendants; a page that a fork shares counts for each."""
    try:
        own = re.findall(r"RssAnon:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())
        children = " ".join(path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/children"))
    except (FileNotFoundError, ProcessLookupError):
        return 0
    return sum(int(size) << 10 for size in own) + sum(anonymous_bytes(int(child)) for child in children.split())


def cost(commands: list[Command], flags: Command, folder: Path) -> tuple[float, int]:
    """Seconds and bytes."""
    store = new_store(folder)
    with contextlib.ExitStack() as stack:
        targets = [stack.enter_context(start(command, folder)) for command in commands]
        for target in targets:
            target.await_output(lambda: target.stdout)
        began = time.monotonic()
        watcher = stack.enter_context(start(
            [JITSCOPE, "watch", "--dir", store, "--rate-limit", "none", *flags,
             "-p", ",".join(str(target.pid) for target in targets)], store))
        wait_until(lambda: "ready" in watcher.stderr, lambda: str(watcher), 0.002)
        for target in targets:
            os.kill(target.pid, signal.SIGKILL)
        peak = 0
        while watcher.status is None:
            peak = max(peak, anonymous_bytes(watcher.pid))
            time.sleep(POLL_S)
        seconds = time.monotonic() - began
        if len(list(store.glob("crashes/*.json"))) != len(targets):
            raise RuntimeError(f"reports are missing: {watcher}")
        return seconds, peak


def compare(things: str, usual: int, small: list[Command], large: list[Command], folder: Path, runs: int,
            *flags: str) -> Iterator[Row]:
    sides = alternate(runs, *(functools.partial(cost, commands, list(flags), folder) for commands in (large, small)))
    (large_s, large_bytes), (small_s, small_bytes) = (zip(*side) for side in sides)
    work, beside = f"{10 * usual:,} {things}", f"{usual:,}"
    yield Pairs(f"time for {work}", large_s, beside, small_s).grows_by_at_most(GROWTH_TARGET)
    yield Pairs(f"memory for {work}", large_bytes, beside, small_bytes, size).grows_by_at_most(GROWTH_TARGET)


def rows(folder: Path, runs: int) -> Iterator[Row]:
    for runtime in MAIN_RUNTIMES:
        yield from compare(f"threads, {name_of(runtime)}", 200, [runtime.command("workers=200", "gate")],
                           [runtime.command("workers=2000", "gate")], folder, runs)
    small, large = ([burst.burst_command(MONO_6_8, burst.SMALL_METHOD, new_store(folder), classes)]
                    for classes in (10, 100))
    yield from compare(f"methods under `--jitdump`, {name_of(MONO_6_8)}", 10 * burst.METHODS, small, large, folder,
                       runs, "--jitdump", "dumps")
    one = [MONO_6_8.command("workers=20", "gate")]
    yield from compare(f"processes, {name_of(MONO_6_8)}", 10, 10 * one, 100 * one, folder, runs)
