#!/usr/bin/python3
"""Measures jitscope, as root: the figures in the docs come from here.

unwind    mcs is killed at random moments: how many of its threads come out whole?
latency   the time from a fault to the stored report
overhead  the run time of mcs, watched and unwatched; and the watcher's memory
script    a script runs Monos that throw at once: are the probes in soon enough?
javac     javac is sampled live and killed: how many of its threads come out whole?
roslyn    likewise Roslyn, on .NET
createdump  from a fault in .NET to the exit and the report, beside createdump
threads   `threads -p` beside jstack and jhsdb, on a JVM with 200 threads
burst     50,000 methods are compiled under --jitdump: is any lost, and what does it cost?
hot       a loop under `perf record`: how many samples are on its method and line?
naming    mcs and javac under `perf record`: how many samples in generated code have no name?
counters  `counters --once` beside jstat; the CPU time of sampling 20 processes
recorder  mcs and javac with the default recorder, and with none
calls     a call that `methods=` selects, and one that it does not; beside `mono --trace`
daemon    the memory and CPU time of a watcher of 10 idle runtimes
"""

import argparse
import itertools
import os
import platform
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))

import burst  # noqa: E402
import calls  # noqa: E402
import counters  # noqa: E402
import createdump  # noqa: E402
import daemon  # noqa: E402
import hot  # noqa: E402
import javac  # noqa: E402
import latency  # noqa: E402
import naming  # noqa: E402
import overhead  # noqa: E402
import recorder  # noqa: E402
import roslyn  # noqa: E402
import script  # noqa: E402
import threads  # noqa: E402
import unwind  # noqa: E402
from support.dotnet import DOTNETS  # noqa: E402
from support.java import JDKS  # noqa: E402
from support.targets import MONOS  # noqa: E402

SHARED_BENCHMARKS = {"burst": burst, "hot": hot, "naming": naming, "counters": counters,
                     "recorder": recorder, "calls": calls}
MONO_BENCHMARKS = {"unwind": unwind, "latency": latency, "overhead": overhead, "script": script,
                   **SHARED_BENCHMARKS}
JDK_BENCHMARKS = {"javac": javac, "threads": threads, **SHARED_BENCHMARKS}
DOTNET_BENCHMARKS = {"roslyn": roslyn, "createdump": createdump}
SUITES = (("Mono", MONOS, MONO_BENCHMARKS), ("JDK", JDKS, JDK_BENCHMARKS),
          (".NET", DOTNETS, DOTNET_BENCHMARKS),
          ("JDK 17 and Mono", MONOS[:1], {"daemon": daemon}))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__,
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", choices=sorted({name for *_, suite in SUITES for name in suite}),
                        help="run one benchmark")
    parser.add_argument("--runs", type=int, help="runs for each figure")
    arguments = parser.parse_args()

    print(f"Linux {platform.release()}, {os.cpu_count()} CPUs, load {os.getloadavg()[0]:.1f}")
    met_targets = True
    for kind, runtimes, benchmarks in SUITES:
        for runtime, (name, benchmark) in itertools.product(runtimes, benchmarks.items()):
            if arguments.only not in (None, name):
                continue
            print(f"\n{kind} {runtime.version}: {name}", flush=True)
            if not runtime.program.exists():
                print(f"  skipped, since there is no {runtime.program}")
                continue
            with tempfile.TemporaryDirectory(prefix="jitscope-bench-") as folder:
                met_targets &= benchmark.measure(runtime, Path(folder),
                                                 arguments.runs or benchmark.RUNS)
    return 0 if met_targets else 1


if __name__ == "__main__":
    sys.exit(main())
