"""`jitscope run` of a program that sleeps for 3 s, from the start of the command to its end."""

from collections.abc import Iterator
from pathlib import Path

from comparison import Pairs, Row, alternate
from runtimes import MAIN_RUNTIMES, name_of, stress_command
from workload import new_store, wall_time_s, watched

RUNS = 6
SLEEP_MS = 3000


def rows(folder: Path, runs: int) -> Iterator[Row]:
    for runtime in MAIN_RUNTIMES:
        command = [*stress_command(runtime, folder), str(SLEEP_MS)]
        ours, theirs = alternate(runs, lambda: wall_time_s(watched(command, new_store(folder)), folder),
                                 lambda: wall_time_s(command, folder))
        yield Pairs(f"`run` of a 3 s program, {name_of(runtime)}", ours, "unwatched",
                    theirs).slower_by_at_most(0.05)
