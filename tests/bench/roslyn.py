"""Samples and kills Roslyn at random moments, and counts the threads that come out whole."""

from pathlib import Path

from support.dotnet import Dotnet
from unwind import SAMPLES_PER_KILL, Tally, tally_kills, tally_samples
from workload import Command, Json, wall_time_s, write_csharp

RUNS = 50


def compiler_command(dotnet: Dotnet, folder: Path) -> Command:
    return dotnet.compiler_command(folder / "Shelves.dll", "-target:library", write_csharp(folder))


def is_main(thread: Json) -> bool:
    return thread.get("main", False)


def measure(dotnet: Dotnet, folder: Path, runs: int) -> bool:
    command = compiler_command(dotnet, folder)
    duration_s = wall_time_s(command, folder)
    return (tally_samples(Tally(is_main), command, folder, duration_s, runs * SAMPLES_PER_KILL) &
            tally_kills(Tally(is_main), command, folder, duration_s, runs))
