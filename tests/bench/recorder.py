"""What the default recorder costs a compiler: `jitscope run` with it, and with `--trace none`.

Equal runs differ by far more than the aim, so the verdict comes from a profile: the share of the
compiler's samples that the kernel spends on probes and BPF programs.
"""

import re
import statistics
from pathlib import Path

import javac
import workload
from support.java import Jdk
from support.perf import PERF
from support.process import tool
from support.targets import JITSCOPE, Mono
from workload import Command, new_store, output_of, own_time_s, spread

RUNS = 10
PROFILES = 3
COST_TARGET = 0.01
OPTIONS = {"--trace none": ("--trace", "none"), "default": ()}
PROBING = re.compile(r"bpf_prog_|bpf_trace_run|uprobe|exc_int3|exc_debug")


def sample_counts(watcher: Command, compiler: Command, folder: Path) -> tuple[int, int]:
    """Those in probes, and all."""
    data = folder / "perf.data"
    output_of([*watcher, PERF, "record", "-q", "-N", "-B", "-g", "-e", "cpu-clock", "-F", "5000",
               "-o", data, "--", *compiler], folder)
    stacks = tool(PERF, "script", "-i", data, "-F", "ip,sym", "--no-inline").strip().split("\n\n")
    return sum(bool(PROBING.search(stack)) for stack in stacks), len(stacks)


def measure(runtime: Mono | Jdk, folder: Path, runs: int) -> bool:
    compiler = (workload.compiler_command(runtime, folder) if isinstance(runtime, Mono)
                else javac.compiler_command(runtime, folder))
    watchers = {label: [JITSCOPE, "run", "--dir", new_store(folder), *flags, "--"]
                for label, flags in OPTIONS.items()}
    times: dict[str, list[float]] = {label: [] for label in watchers}

    workload.wall_time_s(compiler, folder)  # Fills the page cache.
    for _ in range(runs):
        for label, watcher in watchers.items():
            times[label].append(own_time_s(watcher, compiler, folder))

    shares = []
    for label, watcher in watchers.items():
        probing, total = map(sum, zip(*(sample_counts(watcher, compiler, folder) for _ in range(PROFILES))))
        shares.append(probing / total)
        print(f"  {label:<28}{spread(times[label])}; {probing} of {total} samples in probes")
    changes = [with_it / without - 1 for without, with_it in zip(*times.values())]
    print(f"  {'change in a pair':<28}median {statistics.median(changes):+.1%} "
          f"({min(changes):+.0%} to {max(changes):+.0%})")
    cost = shares[1] - shares[0]
    print(f"  {'change in the share':<28}{cost:+.2%}; the aim is under {COST_TARGET:.0%}")
    return cost < COST_TARGET
