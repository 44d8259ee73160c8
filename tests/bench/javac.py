#!/usr/bin/python3
"""Samples and kills javac at random moments, and counts the threads that come out whole.

A thread is whole if it is unwound to its root with no gap, and every Java frame has a name.
"""

import argparse
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))

from support.java import JDKS, Jdk  # noqa: E402
from unwind import SAMPLES_PER_KILL, Tally, flaw, tally_kills, tally_samples  # noqa: E402
from workload import Command, Json, run_time_s  # noqa: E402

RUNS = 50

FILE_COUNT = 200
FILE_TEMPLATE = """
import java.util.*;
import java.util.function.*;
import java.util.stream.*;

class Shelf{n}<T extends Comparable<T>> {{
    enum Size {{ SMALL, LARGE }}

    final Map<String, List<T>> items = new HashMap<>();
    Shelf{next}<T> next;

    Map<Boolean, List<T>> above(T least) {{
        return items.entrySet().stream().filter(pair -> pair.getKey().length() > {n} % 7)
            .flatMap(pair -> pair.getValue().stream().sorted(Comparator.reverseOrder()))
            .collect(Collectors.partitioningBy(item -> item.compareTo(least) > 0));
    }}

    String describe(String code, Supplier<? extends Size> size) {{
        try (Scanner scanner = new Scanner(code)) {{
            switch (scanner.next()) {{
            case "{n}": return "shelf " + size.get() + " holds " + items.size();
            default: return next.describe(code, () -> Shelf{next}.Size.SMALL);
            }}
        }} catch (IllegalStateException | NoSuchElementException e) {{
            return e.getMessage();
        }}
    }}
}}
"""


def compiler_command(jdk: Jdk, folder: Path) -> Command:
    """Writes source files into the folder, and returns the command that compiles them there."""
    names = [f"Shelf{n}.java" for n in range(FILE_COUNT)]
    for n, name in enumerate(names):
        (folder / name).write_text(FILE_TEMPLATE.format(n=n, next=(n + 1) % FILE_COUNT))
    (folder / "sources").write_text("\n".join(names))
    (folder / "classes").mkdir()
    return [jdk.tool("javac"), "-d", "classes", "@sources"]


def javac_flaw(thread: Json) -> str | None:
    """Also catches a walk that reaches a root by skipping the compiler's outer frames."""
    if reason := flaw(thread):
        return reason
    ours = [frame["name"] for frame in thread["frames"]
            if frame.get("name", "").startswith("com.sun.tools.javac.")]
    if thread.get("name") == "main" and ours and not ours[-1].startswith("com.sun.tools.javac.Main."):
        return f"the compiler's outermost frame is {ours[-1]}"
    return None


def new_tally() -> Tally:
    return Tally(lambda thread: thread.get("name") == "main", javac_flaw)


def measure(jdk: Jdk, folder: Path, runs: int, samples: int | None = None) -> bool:
    samples = runs * SAMPLES_PER_KILL if samples is None else samples
    command = compiler_command(jdk, folder)
    duration_s = run_time_s(command, folder)
    sampled = not samples or tally_samples(new_tally(), command, folder, duration_s, samples)
    killed = not runs or tally_kills(new_tally(), command, folder, duration_s, runs)
    return sampled and killed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jdk", type=int, action="append", choices=[jdk.version for jdk in JDKS],
                        help="only this JDK; may be repeated")
    parser.add_argument("--samples", type=int, default=RUNS * SAMPLES_PER_KILL,
                        help="live samples (default %(default)s)")
    parser.add_argument("--kills", type=int, default=RUNS, help="kills (default %(default)s)")
    arguments = parser.parse_args()

    met_targets = True
    for jdk in JDKS:
        if arguments.jdk and jdk.version not in arguments.jdk:
            continue
        if not jdk.program.exists():
            print(f"JDK {jdk.version}: skipped, since it is not at {jdk.home}")
            continue
        print(f"JDK {jdk.version}", flush=True)
        with tempfile.TemporaryDirectory(prefix="jitscope-bench-") as folder:
            met_targets &= measure(jdk, Path(folder), arguments.kills, arguments.samples)
    return 0 if met_targets else 1


if __name__ == "__main__":
    sys.exit(main())
