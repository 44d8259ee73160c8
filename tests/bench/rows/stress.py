"""A program does fixed work with collections, exceptions or new threads at a set rate.

A watched and an unwatched process take turns at batches of 50 ms, so that both meet the same
weather on the machine. A round is a fresh pair of processes, since each has a speed of its own.
"""

import statistics
from collections.abc import Iterator
from pathlib import Path

from batches import Batch, batch_program
from comparison import Pairs, Row, alternate
from runtimes import MAIN_RUNTIMES, name_of, stress_command
from workload import Command, new_store, watched

RUNS = 9
RATES = {"collections": 100, "exceptions": 50_000, "threads": 1_000}
BATCH_S = 0.05
WARM_BATCHES, BATCHES = 4, 16
PROBE_TURNS = 2_000_000


def turns_for(batch: Batch, kind: str, events: int) -> int:
    """The arithmetic between two events that gives the rate; none if the runtime is too slow."""
    turn_s = min(batch("nothing", 1, PROBE_TURNS) for _ in range(20)) / PROBE_TURNS
    events_s = statistics.median([batch(kind, events, 0) for _ in range(40)][20:])
    return max(0, round((BATCH_S - events_s) / events / turn_s))


def round_s(command: Command, line: tuple[object, ...], folder: Path) -> tuple[float, float]:
    """The time of a batch, watched and unwatched."""
    with (batch_program(watched(command, new_store(folder)), folder) as ours,
          batch_program(command, folder) as theirs):
        alternate(WARM_BATCHES, lambda: ours(*line), lambda: theirs(*line))
        ours_s, theirs_s = alternate(BATCHES, lambda: ours(*line), lambda: theirs(*line))
    unwatched_s = statistics.median(theirs_s)
    return unwatched_s * statistics.median(a / b for a, b in zip(ours_s, theirs_s)), unwatched_s


def rows(folder: Path, runs: int) -> Iterator[Row]:
    for runtime in MAIN_RUNTIMES:
        command = stress_command(runtime, folder)
        for kind, rate in RATES.items():
            events = round(rate * BATCH_S)
            with batch_program(command, folder) as batch:
                line = kind, events, turns_for(batch, kind, events)
            ours, theirs = zip(*(round_s(command, line, folder) for _ in range(runs)))
            work = f"{events / statistics.median(theirs):,.0f} {kind} a second, {name_of(runtime)}"
            yield Pairs(work, ours, "unwatched", theirs).slower_by_at_most(0.03)
