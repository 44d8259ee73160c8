"""A compiler's own run time under a watcher with the defaults, which has started before it."""

from collections.abc import Iterator
from pathlib import Path

from comparison import Pairs, Row, alternate
from runtimes import MAIN_RUNTIMES, compilation, name_of
from workload import new_store, own_time_s, wall_time_s, watched

RUNS = 20


def rows(folder: Path, runs: int) -> Iterator[Row]:
    for runtime in MAIN_RUNTIMES:
        name, command = compilation(runtime, folder)
        wall_time_s(command, folder)  # Fills the page cache.
        ours, theirs = alternate(runs, lambda: own_time_s(watched([], new_store(folder)), command, folder),
                                 lambda: own_time_s([], command, folder))
        yield Pairs(f"{name}, {name_of(runtime)}", ours, "unwatched", theirs).slower_by_at_most(0.01)
