"""`jitscope threads` on 200 parked threads, live and in a core, beside the JDK's tools and gdb."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

from comparison import Pairs, Row, alternate
from crash import WORKERS, start_at_gate
from rows.report import jhsdb_reader
from runtimes import name_of
from support.case import allow_cores
from support.java import JDK_17, JDKS, Jdk
from support.process import tool
from support.targets import JITSCOPE, MONO_6_8, native
from workload import GDB, Command, Failed, wall_time_s

RUNS = 9
JSTACK_TARGET, MIXED_TARGET, GDB_TARGET, CORE_TARGET = 3, 40, 10, 20


def check_whole(command: Command) -> None:
    """A quick report counts only if it has the workers' stacks, with lines."""
    threads = json.loads(tool(*command, "--format", "json"))["threads"]
    whole = sum("incomplete" not in thread and any("line" in frame for frame in thread["frames"])
                for thread in threads)
    if whole < WORKERS:
        raise RuntimeError(f"only {whole} threads have their frames")


def compare(work: str, ours: Command, peers: dict[str, tuple[Command, int]], folder: Path,
            runs: int) -> Iterator[Row]:
    check_whole(ours)
    for peer, (theirs, target) in peers.items():
        try:
            wall_time_s(theirs, folder)  # A first jstack also waits for the JVM to start listening.
        except Failed:
            print(f"{work}: {peer} fails, so there is nothing to compare")
            continue
        ours_s, theirs_s = alternate(runs, lambda: wall_time_s(ours, folder), lambda: wall_time_s(theirs, folder))
        yield Pairs(work, ours_s, peer, theirs_s).better_by_at_least(target)


def count_woken(pid: int, command: Command, folder: Path) -> int:
    """The parked threads that ran during the command. Whatever stops a process wakes them all."""
    def switches() -> set[tuple[str, ...]]:
        return {(path.parent.name, *re.findall(r"ctxt_switches:\s+(\d+)", path.read_text()))
                for path in Path(f"/proc/{pid}/task").glob("*/status")}

    before = switches()
    wall_time_s(command, folder)
    return len(before - switches())


def jdk_rows(jdk: Jdk, folder: Path, runs: int) -> Iterator[Row]:
    jvm, pid = start_at_gate(jdk.command(f"workers={WORKERS}", "gate"), folder)
    mixed = ([jdk.tool("jstack"), "-m", str(pid)] if jdk.version == 8
             else [jdk.tool("jhsdb"), "jstack", "--mixed", "--pid", str(pid)])
    with jvm:
        yield from compare(f"`threads -p`, {name_of(jdk)}", [JITSCOPE, "threads", "-p", str(pid)],
                           {"`jstack`": ([jdk.tool("jstack"), str(pid)], JSTACK_TARGET),
                            "its mixed mode": (mixed, MIXED_TARGET)}, folder, runs)


def gdb_rows(name: str, command: Command, folder: Path, runs: int) -> Iterator[Row]:
    target, pid = start_at_gate(command, folder)
    ours, theirs = [JITSCOPE, "threads", "-p", str(pid)], [*GDB, "-p", str(pid)]
    with target:
        yield from compare(f"`threads -p`, {name}", ours, {"gdb": (theirs, GDB_TARGET)}, folder, runs)
        woken = max(count_woken(pid, ours, folder) for _ in range(runs))
        yield Row(f"threads paused by `threads -p`, {name}", str(woken), f"gdb: {count_woken(pid, theirs, folder)}",
                  "", "none", not woken)


def core_rows(folder: Path, runs: int) -> Iterator[Row]:
    jvm, _ = start_at_gate(JDK_17.command(f"workers={WORKERS}", "gate", "fault_write"), folder,
                           preexec_fn=allow_cores)
    with jvm:
        jvm.finish()
    (core,) = folder.glob("core*")
    yield from compare(f"`threads --core`, {name_of(JDK_17)}", [JITSCOPE, "threads", "--core", core],
                       {"`jhsdb jstack`": (jhsdb_reader(core), CORE_TARGET)}, folder, runs)


def rows(folder: Path, runs: int) -> Iterator[Row]:
    for jdk in JDKS:
        yield from jdk_rows(jdk, folder, runs)
    yield from gdb_rows("native", [native(), f"idle_threads={WORKERS}", "gate"], folder, runs)
    yield from gdb_rows(name_of(MONO_6_8), MONO_6_8.command(f"workers={WORKERS}", "gate"), folder, runs)
    yield from core_rows(folder, runs)
