"""The base class of the trace's tests, which run the same steps on Mono and on a JVM."""

import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from .case import Case, require, subclass_for_each
from .java import JDK_17, JDKS, Jdk
from .process import Process
from .targets import MONO_6_8, MONOS, Mono

ALL_RUNTIMES = (*MONOS, *JDKS)

# Compiled soon, once, and never into its caller.
COMPILED = ("-Xbatch", "-XX:-TieredCompilation", "-XX:CompileThreshold=100",
            "-XX:CompileCommand=quiet", "-XX:CompileCommand=dontinline,trade.Desk::*")
TOTALS = r"(?m)^jitscope: {}: (\d+) events produced, (\d+) delivered, (\d+) lost$"


@dataclass(frozen=True)
class Line:
    """One printed event."""

    pid: int
    tid: int
    id: str
    indent: int
    text: str


def printed(process: Process, *ids: str) -> list[Line]:
    """The lines on its stderr whose ids start so."""
    lines = []
    for match in re.finditer(r"(?m)^\d\d:\d\d:\d\d\.\d{6} (\d+)/(\d+) +([a-z]+\.\d.*)$",
                             process.stderr):
        name, text = match[3][:12].strip(), match[3][12:]
        if name.startswith(ids or ""):
            lines.append(Line(int(match[1]), int(match[2]), name, len(text) - len(text.lstrip()),
                              text.lstrip()))
    return lines


def totals(process: Process, stream: str) -> tuple[int, ...]:
    """How many events were produced, delivered and lost."""
    match = re.search(TOTALS.format(re.escape(stream)), process.stderr)
    assert match, f"no totals for {stream} from {process}"
    return tuple(map(int, match.groups()))


def counts(process: Process) -> dict[str, int]:
    return {name: int(count) for name, count in
            re.findall(r"(?m)^jitscope: process \d+: count (\S+) +(\d+)$", process.stderr)}


def step_ns(process: Process, step: str) -> int:
    """How long the target says that its last such step took."""
    return int(re.findall(rf"(?m)^done {step} (\d+)$", process.stdout)[-1])


def calls(lines: Sequence[Line]) -> list[str]:
    """Method lines as in ">order", with neither class nor parameters."""
    return [line.text[0] + re.search(r"[.:](<init>|\.?\w+)( |$)", line.text[1:])[1]
            for line in lines]


class TraceCase(Case):
    """A test of Traced.cs or Traced.java. Decorate subclasses with @on()."""

    runtime: Mono | Jdk

    def setUp(self) -> None:
        require(self.runtime.program.exists(), f"{self.runtime.program} is missing; see `make deps`")
        super().setUp()
        self.scratch = self.new_folder()
        self.env["TMPDIR"] = str(self.scratch)

    @property
    def is_mono(self) -> bool:
        return isinstance(self.runtime, Mono)

    def method(self, name: str, parameters: str = "int") -> str:
        """A method of Desk, as its runtime prints it."""
        return f"trade.Desk:{name} ({parameters})" if self.is_mono else f"trade.Desk.{name}"

    def start_traced(self, options: str, *steps: str, flags: Sequence[str] = (),
                     runtime_flags: Sequence[str] = ()) -> Process:
        return self.start_run(self.runtime.traced_command(*steps, flags=runtime_flags),
                              *(("--trace", options) if options else ()), *flags)

    def trace(self, options: str, *steps: str, status: int = 0, **more: Sequence[str]) -> Process:
        run = self.start_traced(options, *steps, **more).finish()
        self.assert_status(run, status)
        return run

    def start_target(self, *steps: str, flags: Sequence[str] = ()) -> Process:
        """With no jitscope. The steps must have a gate, which it has reached."""
        target = self.start(self.runtime.traced_command(*steps, flags=flags))
        target.await_gate()
        return target

    def start_compiled(self, *steps: str) -> Process:
        return self.start_target(*steps, flags=() if self.is_mono else COMPILED)

    def next_gate(self, process: Process) -> int:
        process.open_gate()
        return process.await_gate()

    def events(self, *arguments: str | Path | int) -> list[dict]:
        """Those of `trace show`."""
        text = self.jitscope("trace", "show", "--format", "json", *map(str, arguments)).stdout
        return [json.loads(line) for line in text.splitlines()]

    def set_trace(self, watcher: Process, *arguments: str, status: int = 0) -> Process:
        return self.jitscope("trace", "set", "--watcher", str(watcher.pid), *arguments, status=status)


def on(*runtimes: Mono | Jdk) -> Callable[[type], None]:
    """Replaces a TraceCase by one subclass for each runtime; by default, Debian's two."""
    return lambda case: subclass_for_each(case, "runtime", runtimes or (MONO_6_8, JDK_17))
