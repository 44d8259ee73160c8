"""A process outside the scope handles faults and signals, with and without a watcher of another.

The noise is how far two measurements without jitscope lie apart, in the median.
"""

import statistics
from collections.abc import Iterator
from pathlib import Path

from batches import batch_program
from comparison import Pairs, Row, alternate
from runtimes import PROGRAMS
from support.process import tool
from support.targets import CFLAGS, MONO_6_8
from workload import start, watching

RUNS = 30
KINDS = "faults", "signals"
EVENTS, BATCHES = 2000, 15


def rows(folder: Path, runs: int) -> Iterator[Row]:
    program = folder / "signals"
    tool("gcc", *CFLAGS, "-o", program, PROGRAMS / "signals.c")
    with batch_program([program], folder) as batch, start(MONO_6_8.command("gate"), folder) as other:
        pid = other.await_gate()

        def alone() -> list[float]:
            return [statistics.median(batch(kind, EVENTS) for _ in range(BATCHES)) / EVENTS for kind in KINDS]

        def beside_watcher() -> list[float]:
            with watching([pid], folder):
                return alone()

        sides = alternate(runs, beside_watcher, alone, alone)
    for kind, ours, theirs, again in zip(KINDS, *(zip(*side) for side in sides)):
        noise = statistics.median(abs(a / b - 1) for a, b in zip(again, theirs))
        yield Pairs(f"handled {kind} outside the scope", ours, "no jitscope",
                    theirs).slower_by_at_most(noise, f"within the noise, {noise:.1%}")
