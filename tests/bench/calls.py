"""What `methods=` costs a call that it selects, and one that it does not. The program times itself."""

import re
import statistics
from pathlib import Path

from support.java import Jdk
from support.targets import JITSCOPE, Mono
from workload import Command, new_store, output_of

RUNS = 5
TRACED_CALLS, PLAIN_CALLS = 200_000, 50_000_000
SHARE_TARGET = 0.5
RECORDED, MONO_TRACE = "recorded", "mono --trace, to a file"


def call_ns(command: Command, calls: int, folder: Path) -> float:
    """The first step warms up."""
    log = folder / "stdout"
    output_of(["sh", "-c", '"$@" > "$0"', log, *command, "quotes=1000", f"quotes={calls}"], folder)
    return int(re.findall(r"(?m)^done quotes (\d+)$", log.read_text())[-1]) / calls


def measure(runtime: Mono | Jdk, folder: Path, runs: int) -> bool:
    def traced(options: str) -> Command:
        return [JITSCOPE, "run", "--dir", new_store(folder), "--trace", options, "--",
                *runtime.traced_command()]

    commands = {"unwatched": (runtime.traced_command(), PLAIN_CALLS),
                "unselected": (traced("maximal=mt,methods=trade/Desk.getNothing"), PLAIN_CALLS),
                "counted": (traced("count=mt,methods=trade/Desk.quote"), TRACED_CALLS),
                RECORDED: (traced("maximal=mt,methods=trade/Desk.quote"), TRACED_CALLS)}
    if isinstance(runtime, Mono):
        commands[MONO_TRACE] = (runtime.traced_command(flags=("--trace=M:trade.Desk:quote",)), TRACED_CALLS)
    times: dict[str, list[float]] = {label: [] for label in commands}

    for _ in range(runs):
        for label, (command, calls) in commands.items():
            times[label].append(call_ns(command, calls, folder))
    for label, each in times.items():
        print(f"  {label:<28}median {statistics.median(each):.1f} ns ({min(each):.1f} to {max(each):.1f})")
    if MONO_TRACE not in times:
        return True
    share = statistics.median(ours / theirs for ours, theirs in zip(times[RECORDED], times[MONO_TRACE]))
    print(f"  a recorded call takes {share:.0%} of Mono's time; the aim is under {SHARE_TARGET:.0%}")
    return share < SHARE_TARGET
