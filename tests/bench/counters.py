"""Times `counters --once` beside jstat, and takes the CPU time of sampling 20 processes."""

import contextlib
import statistics
import time
from pathlib import Path

from support.agent_client import Listener
from support.java import Jdk
from support.process import Process
from support.server import LISTEN
from support.targets import JITSCOPE, Mono
from threads import compare, wall_time_s
from workload import Command, new_store, spread, start

RUNS = 15
JSTAT_TARGET = 10
PROCESSES = 20
HZ = 10
SPAN_S = 10
SHARE_TARGET = 2


def cpu_s(process: Process) -> float:
    """Of its living threads, to the nanosecond."""
    return sum(int(path.read_text().split()[0])
               for path in Path(f"/proc/{process.pid}/task").glob("*/schedstat")) / 1e9


def print_share(label: str, command: Command, folder: Path, target: int | None = None) -> bool:
    with start(command, folder) as process:
        process.await_output(lambda: process.stdout or "ready" in process.stderr)
        time.sleep(2)
        began_s, began_cpu_s = time.monotonic(), cpu_s(process)
        time.sleep(SPAN_S)
        share = 100 * (cpu_s(process) - began_cpu_s) / (time.monotonic() - began_s)
        if process.status is not None:
            raise RuntimeError(f"ended: {process}")
    print(f"  {label:<40}{share:.2f}% of a core" + (f", target {target}%" if target else ""))
    return not target or share < target


def measure_once(jdk: Jdk, pid: str, runs: int) -> bool:
    pairs = [(wall_time_s([JITSCOPE, "counters", "-p", pid, "--once"]),
              wall_time_s([jdk.tool("jstat"), "-gc", pid])) for _ in range(runs)]
    if any(None in pair for pair in pairs):
        raise RuntimeError("counters or jstat failed")
    ours_s, jstat_s = map(list, zip(*pairs))
    print(f"  {'counters --once':<22}{spread(ours_s)}")
    return compare("jstat -gc", jstat_s, statistics.median(ours_s), JSTAT_TARGET)


def measure(runtime: Jdk | Mono, folder: Path, runs: int) -> bool:
    with contextlib.ExitStack() as stack:
        pids = [str(stack.enter_context(start(runtime.metered_command("collect", "gate"),
                                              folder)).await_gate()) for _ in range(PROCESSES)]
        met = not isinstance(runtime, Jdk) or measure_once(runtime, pids[0], runs)
        scope = ["-p", ",".join(pids)]
        watch = [JITSCOPE, "watch", "--dir", new_store(folder), *scope]
        listener = stack.enter_context(Listener()).listen()

        print(f"  {PROCESSES} processes, all counters:")
        stream = [JITSCOPE, "counters", *scope, "--hz", str(HZ), "--format", "json"]
        met &= print_share(f"counters --hz {HZ} as JSON, to a file", stream, folder, SHARE_TARGET)
        met &= print_share("the same to /dev/null",
                           ["sh", "-c", 'echo ready >&2; exec "$@" >/dev/null', "sh", *stream],
                           folder, SHARE_TARGET)
        print_share("watch", watch, folder)
        print_share("watch --listen", [*watch, *LISTEN], folder)
        print_share(f"watch --agent frequency={HZ}",
                    [*watch, "--agent", f"address={listener.address},frequency={HZ}"], folder)
    return met
