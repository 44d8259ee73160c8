"""A program has 50,000 methods compiled in a row: is any lost, and how much longer does it take?

The program times the burst itself, so jitscope's own start is not part of the figure.
"""

import re
import shutil
import statistics
from pathlib import Path

from support.java import JDK_17, Jdk
from support.jitdump import read_counts, read_dump
from support.process import tool
from support.targets import JITSCOPE, Mono
from workload import Command, new_store, spread, start

RUNS = 5
CLASSES, METHODS = 100, 500
SLOWDOWN_TARGET = 0.10

# The same text is C# and Java. The cost is the same for any method, so this one shows it most.
SMALL_METHOD = """
    static long m{n}(long sum) {{
        for (int i = 0; i < sum % 3; i++)
            sum += i * {n};
        return sum % 1000003 + {n};
    }}
"""

# Those that mcs runs have 158 bytes of IL on average, by `mono -O=-aot --stats`. This has 166.
AVERAGE_METHOD = """
    static long m{n}(long sum) {{
        var names = new System.Collections.Generic.List<string>();
        for (int i = 0; i < sum % 3; i++)
            names.Add(":" + sum);
        return sum % 1000003 + names.Count + {n};
    }}
"""
CSHARP_MAIN = """
class Burst {{ static void Main() {{
    var watch = System.Diagnostics.Stopwatch.StartNew();
    long sum = 1; {calls}
    System.Console.WriteLine("took " + watch.Elapsed.Ticks * 100);
    System.Console.ReadLine();
}} }}
"""
JAVA_MAIN = """
class Burst {{ public static void main(String[] arguments) {{
    long began = System.nanoTime(), sum = 1; {calls}
    System.out.println("took " + (System.nanoTime() - began));
}} }}
"""

# Each method is compiled at its first call, by the quicker compiler, and the caller waits for that.
JAVA_FLAGS = ("-Xcomp", "-XX:TieredStopAtLevel=1", "-XX:ReservedCodeCacheSize=240m",
              "-XX:CompileCommand=quiet", "-XX:CompileCommand=compileonly,Part*::m*")


def write_sources(method: str, main: str, suffix: str, folder: Path, classes: int) -> list[str]:
    """A file for each class, since Java has no lines past 65,535."""
    body = ("".join(method.format(n=n) for n in range(METHODS)) + "public static long all(long sum) {"
            + "".join(f"sum = m{n}(sum);\n" for n in range(METHODS)) + "return sum; }")
    calls = "".join(f"sum = Part{n}.all(sum);" for n in range(classes))
    sources = {f"Burst{suffix}": main.format(calls=calls)}
    sources |= {f"Part{n}{suffix}": f"class Part{n} {{{body}}}\n" for n in range(classes)}
    for name, text in sources.items():
        (folder / name).write_text(text)
    return list(sources)


def burst_command(runtime: Mono | Jdk, method: str, folder: Path, classes: int = CLASSES) -> Command:
    if isinstance(runtime, Mono):
        tool(runtime.prefix / "bin/mcs", "-debug", *write_sources(method, CSHARP_MAIN, ".cs", folder, classes),
             cwd=folder)
        return [runtime.program, folder / "Burst.exe"]
    tool(JDK_17.tool("javac"), "-source", "8", "-target", "8",
         *write_sources(method, JAVA_MAIN, ".java", folder, classes), cwd=folder)
    return [runtime.program, *JAVA_FLAGS, "-cp", ".", "Burst"]


def burst_time_s(command: Command, folder: Path) -> tuple[float, str]:
    with start(command, folder) as process:
        if process.finish().status != 0:
            raise RuntimeError(f"failed: {process}")
        return int(re.search(r"took (\d+)", process.stdout)[1]) / 1e9, process.stderr


def count_missing(dumps: Path, stderr: str) -> int:
    """By the dump itself, or by jitscope's own count if that is worse."""
    ((_, lost, _),) = read_counts(stderr).values()
    names = {load.name for load in read_dump(*dumps.iterdir()).loads
             if re.match(r"Part\d+[.:]m\d+", load.name) and load.lines and any(load.code)}
    shutil.rmtree(dumps)
    return max(lost, CLASSES * METHODS - len(names))


def measure_burst(runtime: Mono | Jdk, method: str, folder: Path, runs: int) -> bool:
    command, dumps = burst_command(runtime, method, folder), folder / "dumps"
    dumping: Command = [JITSCOPE, "run", "--dir", new_store(folder), "--jitdump", dumps, "--", *command]
    without, with_it, missing = [], [], 0

    burst_time_s(command, folder)  # Fills the page cache.
    for _ in range(runs):
        without.append(burst_time_s(command, folder)[0])
        seconds, stderr = burst_time_s(dumping, folder)
        with_it.append(seconds)
        missing += count_missing(dumps, stderr)

    slowdown = statistics.median(ours / theirs for ours, theirs in zip(with_it, without)) - 1
    print(f"  {'unwatched':<28}{spread(without)}")
    print(f"  {'with --jitdump':<28}{spread(with_it)}")
    print(f"  {'median change in a pair':<28}{slowdown:+.1%}, target {SLOWDOWN_TARGET:.0%}")
    print(f"  {'methods lost':<28}{missing} of {runs * CLASSES * METHODS}")
    return slowdown <= SLOWDOWN_TARGET and not missing


def measure(runtime: Mono | Jdk, folder: Path, runs: int) -> bool:
    methods = {"small": SMALL_METHOD} | ({"average": AVERAGE_METHOD} if isinstance(runtime, Mono) else {})
    met_targets = True
    for size, method in methods.items():
        print(f" {size} methods", flush=True)
        met_targets &= measure_burst(runtime, method, folder, runs)
    return met_targets
