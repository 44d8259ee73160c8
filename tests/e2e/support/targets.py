"""Builds the programs in programs/, each once per run, and knows their marked lines."""

import atexit
import fcntl
import functools
import hashlib
import os
import pickle
import re
import shutil
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from .process import tool

ROOT = Path(__file__).resolve().parents[3]
SOURCES = ROOT / "tests/e2e/programs"
JITSCOPE = Path(os.environ.get("JITSCOPE", ROOT / "build/jitscope")).resolve()
RUNTIMES = Path(os.environ.get("JITSCOPE_RUNTIMES", "/opt/jitscope-runtimes"))

# Every call keeps its frame and its name, and no frame has a frame pointer that it can do without.
CFLAGS = ("-D_GNU_SOURCE", "-Wall", "-Wextra", "-Werror", "-g", "-O1", "-fomit-frame-pointer",
          "-fno-inline", "-fno-optimize-sibling-calls", "-pthread", f"-I{SOURCES}",
          "-Wl,--build-id")


# Made at import, so that the worker processes of one run share it.
_CACHE = Path(tempfile.mkdtemp(prefix="jitscope-targets-")).resolve()
_CACHE.chmod(0o755)
atexit.register(shutil.rmtree, _CACHE)


def cache_folder(name: str) -> Path:
    folder = _CACHE / name
    folder.mkdir(exist_ok=True)
    return folder


def once_per_run(build: Callable) -> Callable:
    """Like functools.cache, but across worker processes: one builds, and the others wait."""
    @functools.cache
    @functools.wraps(build)
    def cached(*arguments, **options):
        call = repr((build.__module__, build.__qualname__, arguments, options))
        with open(cache_folder("results") / hashlib.sha256(call.encode()).hexdigest(), "a+b") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            if not os.fstat(file.fileno()).st_size:
                pickle.dump(build(*arguments, **options), file)
            file.seek(0)
            return pickle.load(file)
    return cached


@functools.cache
def marked_line(marker):
    """The file name and line number of the one source line with the comment "@marker"."""
    pattern = re.compile(rf"(//|/\*) @{re.escape(marker)}(\s|$)")
    (place,) = [(source.name, number) for source in SOURCES.iterdir()
                for number, line in enumerate(source.read_text().splitlines(), 1)
                if pattern.search(line)]
    return place


@once_per_run
def environment():
    """No SUDO_ variables, and no gdb on PATH, which Mono's crash handler would wait for."""
    folder = cache_folder("bin")
    for name in ("addr2line", "cat", "id", "ls", "mount", "objdump", "sh", "sleep", "touch", "true",
                 "unshare"):
        (folder / name).symlink_to(shutil.which(name))
    # .NET then needs no ICU, and leaves no debugger's pipes in /tmp when it is killed.
    return {"PATH": str(folder), "LANG": "C.UTF-8", "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT": "1",
            "DOTNET_EnableDiagnostics_IPC": "0", "DOTNET_EnableDiagnostics_Debugger": "0"}


def shifted_copy(name, folder):
    """Copies a source file into the folder with every line further down."""
    copy = folder / name
    copy.write_text("\n" * 25 + (SOURCES / name).read_text())
    return copy


def build_library(folder, *flags, source=SOURCES / "steps.c"):
    library = folder / "libsteps.so"
    tool("gcc", *CFLAGS, *flags, "-shared", "-fPIC", "-Wl,-soname,libsteps.so", "-o", library,
         source)
    return library


def link(output, source, *flags):
    tool("gcc", *CFLAGS, "-rdynamic", "-o", output, SOURCES / source, f"-L{output.parent}",
         "-lsteps", "-Wl,-rpath,$ORIGIN", *flags)
    return output


@once_per_run
def library():
    return build_library(cache_folder("native"))


@once_per_run
def native():
    """The native target. It loads the libsteps.so that lies beside it."""
    return link(library().with_name("native"), "native.c")


@once_per_run
def ledger():
    program = cache_folder("c++") / "ledger"
    tool("g++", *CFLAGS, "-o", program, SOURCES / "ledger.cpp")
    return program


def build_id(path):
    return re.search(r"Build ID: (\w+)", tool("readelf", "-n", path))[1]


@dataclass(frozen=True)
class Mono:
    """One installation of Mono."""

    version: str
    prefix: Path
    etc: Path

    @property
    def program(self):
        return self.prefix / "bin/mono"

    @property
    def library(self):
        return self.prefix / "lib/libmonosgen-2.0.so.1"

    def compile(self, folder, source=SOURCES / "Target.cs", portable_pdb=False):
        """Builds Target.exe with an .mdb, or a portable .pdb, and libsteps.so beside it."""
        compiler, debug = ("csc", "-debug:portable") if portable_pdb else ("mcs", "-debug")
        assembly = folder / "Target.exe"
        tool(self.prefix / "bin" / compiler, debug, "-unsafe", f"-out:{assembly}", source)
        shutil.copy(library(), folder)
        return assembly

    @once_per_run
    def assembly(self, portable_pdb=False):
        folder = cache_folder(f"mono-{self.version}-{'pdb' if portable_pdb else 'mdb'}")
        return self.compile(folder, portable_pdb=portable_pdb)

    def command(self, *steps):
        return [self.program, self.assembly(), *steps]

    @once_per_run
    def hot_assembly(self):
        assembly = cache_folder(f"mono-{self.version}-hot") / "Hot.exe"
        tool(self.prefix / "bin/mcs", "-debug", f"-out:{assembly}", SOURCES / "Hot.cs")
        return assembly

    def hot_command(self, *steps, flags=()):
        return [self.program, *flags, self.hot_assembly(), *steps]

    @once_per_run
    def metered_assembly(self) -> Path:
        assembly = cache_folder(f"mono-{self.version}-metered") / "Metered.exe"
        tool(self.prefix / "bin/mcs", f"-out:{assembly}", SOURCES / "Metered.cs")
        shutil.copy(library(), assembly.parent)
        return assembly

    def metered_command(self, *steps: str, flags: tuple[str, ...] = ()) -> list[str | Path]:
        return [self.program, *flags, self.metered_assembly(), *steps]

    @once_per_run
    def traced_assembly(self) -> Path:
        assembly = cache_folder(f"mono-{self.version}-traced") / "Traced.exe"
        tool(self.prefix / "bin/mcs", "-debug", f"-out:{assembly}", SOURCES / "Traced.cs")
        shutil.copy(library(), assembly.parent)
        return assembly

    def traced_command(self, *steps: str, flags: tuple[str, ...] = ()) -> list[str | Path]:
        return [self.program, *flags, self.traced_assembly(), *steps]

    @once_per_run
    def _host(self, linked):
        flags = ("-Wl,--no-as-needed", self.library, f"-Wl,-rpath,{self.library.parent}")
        output = self.assembly().with_name("linked-host" if linked else "loading-host")
        return link(output, "embed.c", *(flags if linked else ()))

    def embedded_command(self, mode, *steps, linked=True):
        """See embed.c for the modes."""
        return [self._host(linked), mode, self.library, self.prefix / "lib", self.etc,
                self.assembly(), *steps]


MONO_6_8 = Mono("6.8", Path("/usr"), Path("/etc"))
MONO_6_12 = Mono("6.12", RUNTIMES / "mono-6.12", RUNTIMES / "mono-6.12/etc")
MONOS = (MONO_6_8, MONO_6_12)
