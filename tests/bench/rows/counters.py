"""`counters --once` beside `jstat -gc`, from start to exit."""

from collections.abc import Iterator
from pathlib import Path

from comparison import Pairs, Row, alternate
from runtimes import name_of
from support.java import JDK_8, JDK_17, JDK_25
from support.targets import JITSCOPE
from workload import start, wall_time_s

RUNS = 15


def rows(folder: Path, runs: int) -> Iterator[Row]:
    for jdk in JDK_8, JDK_17, JDK_25:
        with start(jdk.metered_command("collect", "gate"), folder) as jvm:
            pid = str(jvm.await_gate())
            ours, theirs = alternate(runs, lambda: wall_time_s([JITSCOPE, "counters", "-p", pid, "--once"], folder),
                                     lambda: wall_time_s([jdk.tool("jstat"), "-gc", pid], folder))
        yield Pairs(f"`counters --once`, {name_of(jdk)}", ours, "`jstat -gc`", theirs).better_by_at_least(10)
