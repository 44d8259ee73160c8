"""Samples and kills javac at random moments, and counts the threads that come out whole.

A thread is whole if it is unwound to its root with no gap, and every Java frame has a name.
"""

from pathlib import Path

from support.java import Jdk
from unwind import SAMPLES_PER_KILL, Tally, flaw, tally_kills, tally_samples
from workload import Command, Json, wall_time_s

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


def measure(jdk: Jdk, folder: Path, runs: int) -> bool:
    command = compiler_command(jdk, folder)
    duration_s = wall_time_s(command, folder)
    return (tally_samples(new_tally(), command, folder, duration_s, runs * SAMPLES_PER_KILL) &
            tally_kills(new_tally(), command, folder, duration_s, runs))
