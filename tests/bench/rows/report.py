"""From a fault in a process with 200 threads to stacks that can be read, beside the other ways."""

import functools
from collections.abc import Callable, Iterator
from pathlib import Path

from comparison import Pairs, Row, alternate, size
from crash import CREATEDUMP, WORKERS, start_at_gate, time_to_exit_s, time_until_s
from runtimes import name_of
from support.case import allow_cores
from support.dotnet import DOTNET_10
from support.java import JDK_17
from support.targets import MONO_6_8, native
from workload import GDB, Command, new_store, wall_time_s, watched

RUNS = 6
CORE_TARGET, DUMPER_TARGET, CREATEDUMP_TARGET, SIZE_TARGET = 20, 10, 3, 500

# Seconds, and the bytes of what is kept.
Cost = tuple[float, int]


def own_report(command: Command, folder: Path) -> Cost:
    store = new_store(folder)
    process, _ = start_at_gate(watched(command, store), folder)
    with process:
        seconds = time_until_s(process, lambda: any(store.glob("crashes/*.json")))
        process.finish()
    (report,) = store.glob("crashes/*.json")
    return seconds, report.stat().st_size


def core_and_reader(reader: Callable[[Path], Command], command: Command, folder: Path) -> Cost:
    process, pid = start_at_gate(command, folder, preexec_fn=allow_cores)
    with process:
        seconds = time_to_exit_s(pid, process.open_gate)
    (core,) = folder.glob("core*")
    cost = seconds + wall_time_s(reader(core), folder), core.stat().st_size
    core.unlink()
    return cost


def runtimes_report(pattern: str, env: dict[str, str], command: Command, folder: Path) -> Cost:
    own_folder = new_store(folder)
    process, _ = start_at_gate(command, own_folder, env)

    def whole_file() -> Path | None:
        return next((path for path in own_folder.glob(pattern) if path.read_bytes().rstrip().endswith(b"}")),
                    None)

    with process:
        seconds = time_until_s(process, whole_file)
        process.finish()
    return seconds, whole_file().stat().st_size


def gdb_reader(core: Path) -> Command:
    return [*GDB, native(), core]


def jhsdb_reader(core: Path) -> Command:
    return [JDK_17.tool("jhsdb"), "jstack", "--exe", JDK_17.program, "--core", core]


def rows(folder: Path, runs: int) -> Iterator[Row]:
    steps = f"workers={WORKERS}", "gate", "fault_write"
    cases = (
        ("native", [native(), f"idle_threads={WORKERS}", "gate", "fault_write"], "core and gdb",
         functools.partial(core_and_reader, gdb_reader), CORE_TARGET),
        (name_of(JDK_17), JDK_17.command(*steps), "core and `jhsdb`",
         functools.partial(core_and_reader, jhsdb_reader), CORE_TARGET),
        (name_of(MONO_6_8), MONO_6_8.command(*steps), "Mono's dumper",
         functools.partial(runtimes_report, "mono_crash.*.json", {}), DUMPER_TARGET),
        (name_of(DOTNET_10), DOTNET_10.command(*steps), "createdump",
         functools.partial(runtimes_report, "dump.crashreport.json", CREATEDUMP), CREATEDUMP_TARGET),
    )
    for name, command, peer, peers_report, target in cases:
        sides = alternate(runs, lambda: own_report(command, folder), lambda: peers_report(command, folder))
        (ours_s, ours_bytes), (theirs_s, theirs_bytes) = (zip(*side) for side in sides)
        yield Pairs(f"from a fault to the report, {name}", ours_s, peer, theirs_s).better_by_at_least(target)
        if target == CORE_TARGET:
            yield Pairs(f"size of the report, {name}", ours_bytes, "the core", theirs_bytes,
                        size).better_by_at_least(SIZE_TARGET)
