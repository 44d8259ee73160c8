"""From a native fault in .NET to the exit and to the report, beside createdump's report-only mode."""

import os
import select
import statistics
import time
from pathlib import Path

from latency import time_to_report_s
from support.dotnet import Dotnet
from support.process import Process
from support.targets import environment
from workload import Command, new_store, spread, watched

RUNS = 10
EXIT_TARGET = 5
REPORT_TARGET = 3


def time_to_exit_s(command: Command, folder: Path, env: dict[str, str]) -> float:
    """From the gate just before the fault until the process is gone."""
    with Process(command, cwd=folder, env=env) as process:
        target = os.pidfd_open(process.await_gate())
        time.sleep(0.3)
        began = time.monotonic()
        process.open_gate()
        select.select([target], [], [])
        seconds = time.monotonic() - began
        os.close(target)
        process.finish()
        return seconds


def measure(dotnet: Dotnet, folder: Path, runs: int) -> bool:
    plain, met = environment(), True
    dumping = plain | {"DOTNET_DbgEnableMiniDump": "1", "DOTNET_EnableCrashReportOnly": "1",
                       "DOTNET_DbgMiniDumpName": str(folder / "dump")}
    for workers in 3, 200:
        command = dotnet.command(f"workers={workers}", "gate", "import")
        rounds = [(time_to_exit_s(command, folder, plain),
                   time_to_exit_s(watched(command, new_store(folder)), folder, plain),
                   time_to_report_s(command, folder, plain, False),
                   time_to_exit_s(command, folder, dumping)) for _ in range(runs)]
        if not (folder / "dump.crashreport.json").exists():
            raise RuntimeError("createdump wrote no report")
        unwatched, exits, reports, theirs = map(list, zip(*rounds))
        print(f"  {workers} workers")
        print(f"    {'exit, unwatched':<24}{spread(unwatched)}")
        print(f"    {'exit, with createdump':<24}{spread(theirs)}")
        for label, ours, target in ("exit", exits, EXIT_TARGET), ("report", reports, REPORT_TARGET):
            ratio = statistics.median(theirs) / statistics.median(ours)
            print(f"    {label + ', watched':<24}{spread(ours)}: {ratio:.1f} times sooner, target {target}")
            met &= ratio >= target
    return met
