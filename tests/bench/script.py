"""A script runs one Mono after another, and each ends at once of an unhandled exception.

Only a uprobe can see that death, so this counts how often the attach wins the race against it.
"""

import shlex
from pathlib import Path

from support.process import Process
from support.targets import Mono, environment
from workload import new_store, wall_time_s, watched

RUNS = 50


def measure(mono: Mono, folder: Path, runs: int) -> bool:
    store = new_store(folder)
    script = f"mono {shlex.quote(str(mono.assembly()))} throw 2>/dev/null\n" * runs
    env = {**environment(), "PATH": f"{mono.program.parent}:{environment()['PATH']}"}
    with Process(watched(["sh", "-c", script], store), cwd=folder, env=env) as run:
        admitted = run.finish().stderr.count("before its runtime could be probed")
    reported = len(list(store.glob("crashes/*.json")))
    life_s = wall_time_s(mono.command("nothing"), folder)
    print(f"  {reported} of {runs} reported, {admitted} named as missed; "
          f"such a process lives about {life_s * 1000:.0f} ms")
    return True  # This figure has no target.
