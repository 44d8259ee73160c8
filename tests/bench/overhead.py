"""The run time of mcs with and without `jitscope run`, in alternating runs.

A watched time includes jitscope's own start and end, which the run of `true` shows alone.
"""

import re
import statistics
from pathlib import Path

from support.targets import Mono
from workload import compiler_command, new_store, run_time_s, spread, start, watched

RUNS = 10


def watcher_memory(mono: Mono, folder: Path) -> str:
    """The ring is mapped twice over and counts as file-backed, so it is left out."""
    with start(watched(mono.command("workers=200", "gate"), new_store(folder)), folder) as run:
        run.await_gate()
        status = Path(f"/proc/{run.pid}/status").read_text()
    kibibytes = int(re.search(r"RssAnon:\s+(\d+)", status)[1])
    return f"{kibibytes / 1024:.1f} MiB beside the ring"


def measure(mono: Mono, folder: Path, runs: int) -> bool:
    compiler, store = compiler_command(mono, folder), new_store(folder)
    commands = {"unwatched": compiler, "watched": watched(compiler, store),
                "watching `true`": watched(["true"], store)}
    times: dict[str, list[float]] = {label: [] for label in commands}

    run_time_s(compiler, folder)  # Fills the page cache.
    for _ in range(runs):
        for label, command in commands.items():
            times[label].append(run_time_s(command, folder))

    for label, seconds in times.items():
        print(f"  {label:<28}{spread(seconds)}")
    ratios = [with_it / without for with_it, without in zip(times["watched"], times["unwatched"])]
    print(f"  {'median change in a pair':<28}{statistics.median(ratios) - 1:+.1%}")
    print(f"  {'memory of the watcher':<28}{watcher_memory(mono, folder)}")
    return True  # These figures have no target.
