"""Drives the programs in programs/, which do a batch of work for each line and time it."""

import contextlib
import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path

from support.targets import environment
from workload import Command

Batch = Callable[..., float]


@contextlib.contextmanager
def batch_program(command: Command, folder: Path) -> Iterator[Batch]:
    """Gives a function from the words of a line to seconds. It waits on a pipe, and takes no CPU."""
    with subprocess.Popen(command, cwd=folder, env=environment(), stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE, text=True) as program:
        def batch(*words: object) -> float:
            print(*words, file=program.stdin, flush=True)
            return int(program.stdout.readline()) / 1e9

        if program.stdout.readline() != "started\n":
            raise RuntimeError(f"{command} did not start")
        yield batch
