"""`jitscope perf record` on a compiler: how many samples in generated code does perf name?"""

from pathlib import Path

import javac
import workload
from support.java import Jdk
from support.targets import Mono

RUNS = 1
UNNAMED_TARGET = 0.01


def measure(runtime: Mono | Jdk, folder: Path, runs: int) -> bool:
    command = (workload if isinstance(runtime, Mono) else javac).compiler_command(runtime, folder)
    generated = [sample for _ in range(runs)
                 for sample in workload.profile(["--", *command], folder, with_lines=False)
                 if sample.is_generated]
    unnamed = sum(sample.name == "[unknown]" or "could not be read" in sample.name for sample in generated)
    print(f"  {unnamed} of {len(generated)} samples in generated code have no name "
          f"({unnamed / len(generated):.2%}, target under {UNNAMED_TARGET:.0%})")
    return unnamed < UNNAMED_TARGET * len(generated)
