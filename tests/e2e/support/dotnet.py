"""The installations of .NET, the C# targets built for them, and the base class of their tests."""

import json
import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from . import report as reports
from .case import Case, require, subclass_for_each
from .process import tool
from .targets import RUNTIMES, SOURCES, cache_folder, environment, library, once_per_run

Command = list[str | Path]

PROGRAMS = {"Target": ("Target.cs", "Clr.cs"), "Hot": ("Hot.cs",), "Traced": ("Traced.cs",)}

# The step "import", from the fault to Main, without the stubs between managed and native code.
IMPORT_STACK = (
    ("fault_write", "fault-write"),
    ("Shop.Orders.Store(Int32 quantity)", "store"),
    ("Shop.Orders.OnRow()", "on-row"),
    ("call_back", "call-back"),
    ("Shop.Orders.Import(String source)", "import"),
    ("Shop.Program.Run(String step)", "run-import"),
    ("Shop.Program.Main(String[] steps)", "managed-main"),
)
MAIN = IMPORT_STACK[-1]


@dataclass(frozen=True)
class Dotnet:
    """One installation, with its SDK."""

    version: int
    root: Path

    @property
    def program(self) -> Path:
        return self.root / "dotnet"

    @property
    def framework(self) -> Path:
        (folder,) = self.root.glob("shared/Microsoft.NETCore.App/*")
        return folder

    @property
    def hosts(self) -> Path:
        (folder,) = self.root.glob("packs/Microsoft.NETCore.App.Host.*/*/runtimes/*/native")
        return folder

    def compiler_command(self, output: Path, *arguments: str | Path) -> Command:
        (compiler,) = self.root.glob("sdk/*/Roslyn/bincore/csc.dll")
        references = self.root.glob(f"packs/Microsoft.NETCore.App.Ref/*/ref/net{self.version}.0/*.dll")
        return [self.program, compiler, "-nologo", "-noconfig", "-unsafe", "-define:NETCOREAPP",
                f"-out:{output}", *(f"-r:{path}" for path in references), *arguments]

    def install(self, compiled: Path, folder: Path) -> Path:
        """Copies an assembly with its symbols, and adds what it needs to run here."""
        for path in *compiled.parent.iterdir(), library():
            shutil.copy(path, folder)
        framework = {"name": "Microsoft.NETCore.App", "version": f"{self.version}.0.0"}
        (folder / f"{compiled.stem}.runtimeconfig.json").write_text(
            json.dumps({"runtimeOptions": {"framework": framework}}))
        return folder / compiled.name

    @once_per_run
    def assembly(self, name: str = "Target", release: bool = False) -> Path:
        return self.install(compiled(name, release), cache_folder(f"dotnet-{self.version}-{name}-{release}"))

    def command(self, *steps: str) -> Command:
        return [self.program, self.assembly(), *steps]

    def hot_command(self, *steps: str) -> Command:
        return [self.program, self.assembly("Hot", release=True), *steps]

    def traced_command(self, *steps: str, flags: Sequence[str] = ()) -> Command:
        return [self.program, *flags, self.assembly("Traced"), *steps]


DOTNET_8, DOTNET_10 = DOTNETS = tuple(
    Dotnet(version, RUNTIMES / f"dotnet-{version}/lib/dotnet") for version in (8, 10))


@once_per_run
def compiled(name: str, release: bool) -> Path:
    """A release is optimised, which makes its lines coarse, and has its symbols within it.

    What is compiled for the oldest runs on each.
    """
    output = cache_folder(f"csc-{name}-{release}") / f"{name}.dll"
    flags = ("-optimize+", "-debug:embedded") if release else ("-debug:portable",)
    tool(*DOTNET_8.compiler_command(output, *flags, *(SOURCES / source for source in PROGRAMS[name])),
         env=environment())
    return output


class DotnetCase(Case):
    """A test of `dotnet`. Decorate subclasses with @each_dotnet()."""

    dotnet: Dotnet

    def setUp(self) -> None:
        for dotnet in DOTNET_8, self.dotnet:
            require(dotnet.program.exists(), f"{dotnet.program} is missing; see `make deps`")
        super().setUp()

    def dotnet_crash(self, status: int, *steps: str) -> dict:
        return self.crash(self.dotnet.command(*steps), status)

    def assert_import_crash(self, report: dict) -> None:
        self.assert_fields(report["cause"], kind="fault", signal="SIGSEGV", code="SEGV_MAPERR",
                           address="0x10")
        self.assert_fields(report["process"]["runtime"], name="coreclr",
                           version=self.dotnet.framework.name)
        self.assert_calls(reports.crashed_thread(report), *IMPORT_STACK)


def each_dotnet(*versions: int) -> Callable[[type], None]:
    """Replaces a DotnetCase by one subclass for each of those versions; by default, for all."""
    return lambda case: subclass_for_each(
        case, "dotnet", [dotnet for dotnet in DOTNETS if not versions or dotnet.version in versions])
