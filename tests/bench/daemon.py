"""What a watcher of 10 idle runtimes costs once it has settled: its memory, its maps and its CPU."""

import re
import time
from contextlib import ExitStack
from pathlib import Path

from support.java import JDK_17
from support.targets import Mono
from workload import cpu_s, resident_bytes, start, watching

RUNS = 1
SETTLE_S, MEASURE_S = 60, 60
RESIDENT_TARGET, CPU_TARGET = 60e6, 0.002


def map_bytes(pid: int) -> int:
    notes = [path.read_text() for path in Path(f"/proc/{pid}/fdinfo").iterdir()]
    return sum({re.search(r"map_id:\s+(\d+)", note)[1]: int(re.search(r"memlock:\s+(\d+)", note)[1])
                for note in notes if "map_type" in note}.values())


def measure(mono: Mono, folder: Path, runs: int) -> bool:
    with ExitStack() as stack:
        pids = [stack.enter_context(start(runtime.command("workers=20", "gate"), folder)).await_gate()
                for runtime in 5 * (mono, JDK_17)]
        watcher = stack.enter_context(watching(pids, folder))
        time.sleep(SETTLE_S)
        before_s = cpu_s(watcher.pid)
        time.sleep(runs * MEASURE_S)
        share = (cpu_s(watcher.pid) - before_s) / (runs * MEASURE_S)
        resident, maps = resident_bytes(watcher.pid), map_bytes(watcher.pid)
    print(f"  {'resident':<28}{resident / 1e6:.1f} MB; the aim is under {RESIDENT_TARGET / 1e6:.0f}")
    print(f"  {'BPF maps':<28}{maps / 1e6:.1f} MB")
    print(f"  {'share of a core':<28}{share:.3%}; the aim is under {CPU_TARGET:.1%}")
    return resident < RESIDENT_TARGET and share < CPU_TARGET
