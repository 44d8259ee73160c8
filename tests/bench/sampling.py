"""The CPU time of sampling all counters of 20 processes."""

import contextlib
import time
from pathlib import Path

from support.agent_client import Listener
from support.java import Jdk
from support.server import LISTEN
from support.targets import JITSCOPE, Mono
from workload import Command, cpu_s, new_store, start

RUNS = 1
PROCESSES = 20
HZ = 10
SPAN_S = 10
SHARE_TARGET = 2


def print_share(label: str, command: Command, folder: Path, runs: int, target: int | None = None) -> bool:
    with start(command, folder) as process:
        process.await_output(lambda: process.stdout or "ready" in process.stderr)
        time.sleep(2)
        began_s, began_cpu_s = time.monotonic(), cpu_s(process.pid)
        time.sleep(runs * SPAN_S)
        share = 100 * (cpu_s(process.pid) - began_cpu_s) / (time.monotonic() - began_s)
        if process.status is not None:
            raise RuntimeError(f"ended: {process}")
    print(f"  {label:<40}{share:.2f}% of a core" + (f", target {target}%" if target else ""))
    return not target or share < target


def measure(runtime: Jdk | Mono, folder: Path, runs: int) -> bool:
    with contextlib.ExitStack() as stack:
        pids = [str(stack.enter_context(start(runtime.metered_command("collect", "gate"),
                                              folder)).await_gate()) for _ in range(PROCESSES)]
        scope = ["-p", ",".join(pids)]
        watch = [JITSCOPE, "watch", "--dir", new_store(folder), *scope]
        listener = stack.enter_context(Listener()).listen()

        print(f"  {PROCESSES} processes, all counters:")
        stream = [JITSCOPE, "counters", *scope, "--hz", str(HZ), "--format", "json"]
        met = print_share(f"counters --hz {HZ} as JSON, to a file", stream, folder, runs, SHARE_TARGET)
        met &= print_share("the same to /dev/null",
                           ["sh", "-c", 'echo ready >&2; exec "$@" >/dev/null', "sh", *stream],
                           folder, runs, SHARE_TARGET)
        print_share("watch", watch, folder, runs)
        print_share("watch --listen", [*watch, *LISTEN], folder, runs)
        print_share(f"watch --agent frequency={HZ}",
                    [*watch, "--agent", f"address={listener.address},frequency={HZ}"], folder, runs)
    return met
