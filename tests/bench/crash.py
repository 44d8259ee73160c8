"""Lets a target with 200 threads through the gate before its fault, and times what follows."""

import os
import select
import time
from collections.abc import Callable
from pathlib import Path

from support.process import Process, wait_until
from support.targets import environment
from workload import Command

WORKERS = 200
SETTLE_S = 1.2  # A watcher has unpacked the C library's debug file by then.
POLL_S = 0.001
CREATEDUMP = {"DOTNET_DbgEnableMiniDump": "1", "DOTNET_EnableCrashReportOnly": "1", "DOTNET_DbgMiniDumpName": "dump"}


def start_at_gate(command: Command, folder: Path, env: dict[str, str] | None = None,
                  **options: object) -> tuple[Process, int]:
    """The started command, and the pid of its target."""
    process = Process(command, cwd=folder, env=environment() | (env or {}), **options)
    pid = process.await_gate()
    time.sleep(SETTLE_S)
    return process, pid


def time_to_exit_s(pid: int, cause: Callable[[], None]) -> float:
    target = os.pidfd_open(pid)
    began = time.monotonic()
    cause()
    select.select([target], [], [])
    seconds = time.monotonic() - began
    os.close(target)
    return seconds


def time_until_s(process: Process, condition: Callable[[], object]) -> float:
    began = time.monotonic()
    process.open_gate()
    wait_until(condition, lambda: f"nothing came of {process}", POLL_S)
    return time.monotonic() - began
