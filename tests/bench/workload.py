"""What the benchmarks run: mcs on a large generated file, with or without jitscope."""

import json
import statistics
import tempfile
import time
from pathlib import Path
from typing import Any

from support.perf import PERF, Sample, read_samples
from support.process import Process
from support.targets import JITSCOPE, Mono, environment

Command = list[str | Path]
Json = dict[str, Any]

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


def run_time_s(command: Command, folder: Path) -> float:
    began = time.monotonic()
    with start(command, folder) as process:
        if process.finish().status != 0:
            raise RuntimeError(f"failed: {process}")
        return time.monotonic() - began


def output_of(command: Command, folder: Path) -> str:
    with start(command, folder) as process:
        if process.finish().status != 0:
            raise RuntimeError(f"failed: {process}")
        return process.stdout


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
