"""How much longer a process with 200 threads takes to die, and how long BPF keeps interrupts off."""

import functools
import os
import signal
from collections.abc import Iterator
from pathlib import Path

from comparison import Estimate, Pairs, Row, alternate, duration
from crash import CREATEDUMP, WORKERS, start_at_gate, time_to_exit_s
from runtimes import MAIN_RUNTIMES, name_of
from support.dotnet import DOTNET_10
from support.targets import native
from workload import Command, new_store, stored_report, watched

RUNS = 9
LONGER_TARGET_S, STRETCH_TARGET_S = 0.005, 0.0005
CREATEDUMP_TARGET = 5


def death_s(command: Command, is_killed: bool, folder: Path, env: dict[str, str] | None = None) -> float:
    process, pid = start_at_gate(command, folder, env)
    with process:
        seconds = time_to_exit_s(pid, (lambda: os.kill(pid, signal.SIGKILL)) if is_killed
                                 else process.open_gate)
        process.finish()
        return seconds


def watched_death_s(command: Command, is_killed: bool, folder: Path) -> tuple[float, float]:
    """Also the longest stretch with interrupts off."""
    store = new_store(folder)
    seconds = death_s(watched(command, store), is_killed, folder)
    return seconds, stored_report(store)["capture"]["interrupts_off_ns"] / 1e9


def stretch_row(death: str, stretches: list[float], target_s: float | None) -> Row:
    stretch = Estimate.of(stretches)
    return Row(f"interrupts off at {death}", duration(stretch.median), "",
               f"{stretch.text(lambda seconds: f'{seconds * 1000:.2f}')} ms",
               f"under {duration(target_s)}" if target_s else "none", not target_s or stretch.median < target_s)


def createdump_row(folder: Path, runs: int) -> Row:
    command = DOTNET_10.command(f"workers={WORKERS}", "gate", "fault_write")
    ours, theirs = alternate(runs, lambda: watched_death_s(command, False, folder)[0],
                             lambda: death_s(command, False, folder, CREATEDUMP))
    return Pairs(f"to the exit from a fault, {name_of(DOTNET_10)}", ours, "createdump",
                 theirs).better_by_at_least(CREATEDUMP_TARGET)


def rows(folder: Path, runs: int) -> Iterator[Row]:
    deaths = {"a fault, native": ([native(), f"idle_threads={WORKERS}", "gate", "fault_write"], False)}
    for runtime in MAIN_RUNTIMES:
        command = runtime.command(f"workers={WORKERS}", "gate", "fault_write")
        deaths |= {f"a fault, {name_of(runtime)}": (command, False),
                   f"SIGKILL, {name_of(runtime)}": (command, True)}
    for death, (command, is_killed) in deaths.items():
        ours, theirs = alternate(runs, *(functools.partial(measure, command, is_killed, folder)
                                         for measure in (watched_death_s, death_s)))
        seconds, stretches = map(list, zip(*ours))
        yield Pairs(f"to the exit from {death}", seconds, "unwatched", theirs).longer_by_at_most(LONGER_TARGET_S)
        yield stretch_row(death, stretches, STRETCH_TARGET_S)
    yield createdump_row(folder, runs)
    overflow = [native(), "gate", "overflow"]
    yield stretch_row("an overflow, native", [watched_death_s(overflow, False, folder)[1] for _ in range(runs)],
                      None)
