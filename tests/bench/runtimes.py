"""The three runtimes of the table, and what differs between them."""

from pathlib import Path

import javac
import roslyn
import workload
from support.dotnet import DOTNET_10, Dotnet
from support.java import JDK_17, Jdk
from support.process import tool
from support.targets import MONO_6_8, Mono, environment
from workload import Command

Runtime = Mono | Jdk | Dotnet

MAIN_RUNTIMES = (MONO_6_8, JDK_17, DOTNET_10)
PROGRAMS = Path(__file__).with_name("programs")


def name_of(runtime: Runtime) -> str:
    return f"{ {Mono: 'Mono', Jdk: 'JDK', Dotnet: '.NET'}[type(runtime)]} {runtime.version}"


def compilation(runtime: Runtime, folder: Path) -> tuple[str, Command]:
    """The name of the runtime's compiler, and its command on a large input."""
    name, module = {Mono: ("mcs", workload), Jdk: ("javac", javac), Dotnet: ("Roslyn", roslyn)}[type(runtime)]
    return name, module.compiler_command(runtime, folder)


def stress_command(runtime: Runtime, folder: Path) -> Command:
    if isinstance(runtime, Jdk):
        tool(runtime.tool("javac"), "-d", folder, PROGRAMS / "Stress.java")
        return [runtime.program, "-Xmx64m", "-cp", folder, "Stress"]
    if isinstance(runtime, Mono):
        tool(runtime.prefix / "bin/mcs", f"-out:{folder}/Stress.exe", PROGRAMS / "Stress.cs")
        return [runtime.program, folder / "Stress.exe"]
    compiled = workload.new_store(folder) / "Stress.dll"
    tool(*runtime.compiler_command(compiled, "-optimize+", PROGRAMS / "Stress.cs"), env=environment())
    return [runtime.program, runtime.install(compiled, folder)]
