"""The time from a fault to its stored report.

The clock starts when the target is let through the gate just before its fault, and the store is
polled every 2 ms, so each figure is a little high.
"""

import time
from pathlib import Path

from support.process import Process, wait_until
from support.targets import Mono, environment, native
from workload import Command, new_store, spread, stored_report, watched

RUNS = 10
HUNG_TARGET_S = 2


def time_to_report_s(command: Command, folder: Path, env: dict[str, str], hung: bool) -> float:
    store = new_store(folder)

    def is_stored() -> bool:
        report = stored_report(store)
        return report is not None and (not hung or "handler" in report["cause"])

    with Process(watched(command, store), cwd=folder, env=env) as run:
        run.await_gate()
        began = time.monotonic()
        run.open_gate()
        wait_until(is_stored, lambda: f"no report from {run}", 0.002)
        return time.monotonic() - began


def environment_with_hanging_gdb(folder: Path) -> dict[str, str]:
    """Mono's crash handler waits for gdb without a limit."""
    gdb = folder / "gdb"
    gdb.write_text("#!/bin/sh\nexec sleep 60\n")
    gdb.chmod(0o755)
    return {**environment(), "PATH": f"{folder}:{environment()['PATH']}"}


def measure(mono: Mono, folder: Path, runs: int) -> bool:
    plain, hanging = environment(), environment_with_hanging_gdb(folder)
    cases = (
        ("Mono fault, 3 workers", mono.command("workers=3", "gate", "import"), plain, False),
        ("Mono fault, 200 workers", mono.command("workers=200", "gate", "import"), plain, False),
        ("Mono fault, 4,000 workers", mono.command("workers=4000", "gate", "import"), plain, False),
        ("Mono fault, hung handler", mono.command("workers=3", "gate", "import"), hanging, True),
        ("native fault", [native(), "gate", "fault_write"], plain, False),
        ("native fault, hung handler", [native(), "on_sigsegv=park", "gate", "fault_write"], plain,
         True),
    )
    met_target = True
    for label, command, env, hung in cases:
        times = [time_to_report_s(command, folder, env, hung) for _ in range(runs)]
        target = f", target {HUNG_TARGET_S} s" if hung else ""
        print(f"  {label:<28}{spread(times)}{target}", flush=True)
        met_target &= not hung or max(times) <= HUNG_TARGET_S
    return met_target
