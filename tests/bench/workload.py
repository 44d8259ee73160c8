"""What the benchmarks run: mcs on a large generated file, with or without jitscope."""

import contextlib
import json
import re
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from support.perf import PERF, Sample, read_samples
from support.process import Process, wait_until
from support.targets import JITSCOPE, Mono, environment

Command = list[str | Path]
Json = dict[str, Any]

GDB = shutil.which("gdb"), "-batch", "-nx", "-ex", "thread apply all backtrace"

CLASS_COUNT = 800
CLASS_TEMPLATE = """
class Shelf{n}<T> where T : IComparable<T> {{
    readonly Dictionary<string, List<T>> items = new Dictionary<string, List<T>> ();

    public IEnumerable<T> Above (T least) {{
        foreach (var pair in items.Where (p => p.Key.Length > {n} % 7))
            foreach (var item in pair.Value.OrderBy (v => v))
                if (item.CompareTo (least) > 0)
                    yield return item;
    }}

    public string Describe (int code) {{
        try {{
            switch (code) {{
            case {n}: return $"shelf {{code}} holds {{items.Count}}";
            default: return string.Join (",", items.Keys.Select (k => k + code));
            }}
        }} catch (InvalidOperationException e) when (code > 0) {{
            return e.Message;
        }}
    }}
}}
"""


def write_csharp(folder: Path) -> Path:
    source = folder / "Shelves.cs"
    source.write_text("using System; using System.Collections.Generic; using System.Linq;\n"
                      + "".join(CLASS_TEMPLATE.format(n=n) for n in range(CLASS_COUNT)))
    return source


def compiler_command(mono: Mono, folder: Path) -> Command:
    """Writes a source file into the folder, and returns the command that compiles it."""
    return [mono.program, mono.prefix / "lib/mono/4.5/mcs.exe", "-target:library", write_csharp(folder)]


def start(command: Command, folder: Path) -> Process:
    return Process(command, cwd=folder, env=environment())


def new_store(folder: Path) -> Path:
    return Path(tempfile.mkdtemp(dir=folder))


def watched(command: Command, store: Path) -> Command:
    return [JITSCOPE, "run", "--dir", store, "--", *command]


def stored_report(store: Path) -> Json | None:
    return next((json.loads(path.read_bytes()) for path in store.glob("crashes/*.json")), None)


class Failed(RuntimeError):
    pass


def wall_time_s(command: Command, folder: Path) -> float:
    """From the start to the exit, with the output going to a file."""
    with tempfile.TemporaryFile() as output:
        began = time.monotonic()
        status = subprocess.run(command, stdin=subprocess.DEVNULL, stdout=output, stderr=output,
                                cwd=folder, env=environment()).returncode
        seconds = time.monotonic() - began
        output.seek(0)
        text = output.read()
    # jhsdb may end with status 0 after an exception of its own.
    if status or b"InternalError" in text:
        raise Failed(f"{command} failed: {text[-2000:]!r}")
    return seconds


def cpu_s(pid: int) -> float:
    """Of all its threads, those that have ended too."""
    return time.clock_gettime((~pid << 3) | 2)


def resident_bytes(pid: int) -> int:
    """Besides BPF maps."""
    areas = re.findall(r"(?ms)^([0-9a-f]+-[^\n]*)\n.*?^Rss: +(\d+)", Path(f"/proc/{pid}/smaps").read_text())
    return sum(int(size) << 10 for name, size in areas if "bpf-map" not in name)


@contextlib.contextmanager
def watching(pids: Iterable[int], folder: Path, *flags: str | Path) -> Iterator[Process]:
    """A watcher of those processes, once it is ready."""
    with start([JITSCOPE, "watch", "--dir", new_store(folder), "-p", ",".join(map(str, pids)), *flags],
               folder) as watcher:
        wait_until(lambda: "ready" in watcher.stderr, lambda: str(watcher), 0.002)
        yield watcher


def output_of(command: Command, folder: Path) -> str:
    with start(command, folder) as process:
        if process.finish().status != 0:
            raise RuntimeError(f"failed: {process}")
        return process.stdout


def own_time_s(watcher: Command, compiler: Command, folder: Path) -> float:
    """Without jitscope's start and end."""
    timer = ["/bin/bash", "-c", 'TIMEFORMAT=%R; { time "$@" >/dev/null 2>&1; } 2>&1', "bash"]
    return float(output_of([*watcher, *timer, *compiler], folder))


def profile(scope: Command, folder: Path, with_lines: bool) -> list[Sample]:
    env = environment() | {"HOME": str(folder)}
    env["PATH"] += f":{Path(PERF).parent}"
    with Process([JITSCOPE, "perf", "record", "-e", "cpu-clock:u", "-o", "perf.data", *scope],
                 cwd=folder, env=env) as record:
        if record.finish().status != 0:
            raise RuntimeError(f"failed: {record}")
    return read_samples(env, folder / "perf.data", with_lines)


def spread(seconds: list[float]) -> str:
    return (f"median {statistics.median(seconds) * 1000:.0f} ms "
            f"({min(seconds) * 1000:.0f} to {max(seconds) * 1000:.0f}, {len(seconds)} runs)")
