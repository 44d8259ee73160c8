#!/usr/bin/python3
"""Measures jitscope, as root: the figures in docs/benchmarks.md come from here.

With no NAME it prints the table, which is these groups. `all` adds the others.
"""

import argparse
import os
import platform
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))

import burst  # noqa: E402
import calls  # noqa: E402
import daemon  # noqa: E402
import hot  # noqa: E402
import javac  # noqa: E402
import latency  # noqa: E402
import naming  # noqa: E402
import recorder  # noqa: E402
import roslyn  # noqa: E402
import sampling  # noqa: E402
import script  # noqa: E402
import unwind  # noqa: E402
from comparison import HEAD  # noqa: E402
from rows import bystander, compilers, counters, death, launch, report, scale, stress, threads  # noqa: E402
from runtimes import name_of  # noqa: E402
from support.dotnet import DOTNETS  # noqa: E402
from support.java import JDKS  # noqa: E402
from support.targets import MONOS  # noqa: E402

TABLE = compilers, stress, launch, bystander, death, report, threads, counters, scale
OTHERS = {unwind: MONOS, javac: JDKS, roslyn: DOTNETS, latency: MONOS, script: MONOS, daemon: MONOS[:1],
          **dict.fromkeys((hot, naming, burst, recorder, calls, sampling), MONOS + JDKS)}


def group_name(group: ModuleType) -> str:
    return group.__name__.removeprefix("rows.")


def listing(groups: tuple[ModuleType, ...]) -> str:
    return "".join(f"  {group_name(group):<11}{group.__doc__.splitlines()[0]}\n" for group in groups)


def new_folder() -> tempfile.TemporaryDirectory:
    return tempfile.TemporaryDirectory(prefix="jitscope-bench-")


def print_rows(group: ModuleType, runs: int) -> Iterator[bool]:
    with new_folder() as folder:
        for row in group.rows(Path(folder), runs):
            print(row, flush=True)
            yield row.is_met


def print_figures(group: ModuleType, runs: int) -> Iterator[bool]:
    for runtime in OTHERS[group]:
        print(f"\n{group_name(group)}: {name_of(runtime)}", flush=True)
        with new_folder() as folder:
            yield group.measure(runtime, Path(folder), runs)


def main() -> int:
    groups = *TABLE, *OTHERS
    parser = argparse.ArgumentParser(description=f"{__doc__}\n{listing(TABLE)}\n{listing(tuple(OTHERS))}",
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", metavar="NAME", nargs="*", default="table",
                        choices=["table", "all", *map(group_name, groups)], help="a group to run")
    parser.add_argument("--runs", type=int, help="rounds for each figure")
    arguments = parser.parse_args()
    names = set(arguments.names) if isinstance(arguments.names, list) else {arguments.names}
    chosen = [group for group in groups
              if names & {group_name(group), "all"} or "table" in names and group in TABLE]

    print(f"Linux {platform.release()}, {os.cpu_count()} CPUs, load {os.getloadavg()[0]:.1f}\n")
    if chosen[0] in TABLE:
        print(HEAD)
    verdicts = [verdict for group in chosen
                for verdict in (print_rows if group in TABLE else print_figures)(group, arguments.runs or group.RUNS)]
    print(f"\n{sum(verdicts)} of {len(verdicts)} targets met")
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
