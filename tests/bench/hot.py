"""A program spins in one line: how many of all its samples does perf put on that method and line?"""

from pathlib import Path

from support.java import Jdk
from support.perf import CHECKSUM, HOT_SHARE, JAVA_CHECKSUM, place_of
from support.targets import Mono
from workload import Command, profile, start

RUNS = 1


def hot_share(runtime: Mono | Jdk, scope: Command, folder: Path, runs: int) -> float:
    hot = ((CHECKSUM, place_of("cs-hot")) if isinstance(runtime, Mono)
           else (JAVA_CHECKSUM, place_of("java-hot")))
    samples = [sample for _ in range(runs) for sample in profile(scope, folder, with_lines=True)]
    return sum((sample.name, sample.place) == hot for sample in samples) / len(samples)


def measure(runtime: Mono | Jdk, folder: Path, runs: int) -> bool:
    from_launch = hot_share(runtime, ["--", *runtime.hot_command("spin=3000")], folder, runs)
    with start(runtime.hot_command("spin=500", "gate", "spin=600000"), folder) as target:
        target.await_gate()
        target.open_gate()
        late = hot_share(runtime, ["-p", str(target.pid), "--", "sleep", "3"], folder, runs)
    print(f"  {from_launch:.1%} from launch, {late:.1%} from a late attach, target {HOT_SHARE:.0%}")
    return min(from_launch, late) >= HOT_SHARE
