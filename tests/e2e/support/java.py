"""The five JDKs, and Target.java with its JNI library, built once for all of them."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from .process import tool
from .targets import RUNTIMES, SOURCES, cache_folder, library, link, once_per_run

Command = list[str | Path]

# A JVM that lives for a moment starts sooner this way.
QUICK_TOOL = ("-J-XX:TieredStopAtLevel=1", "-J-XX:+UseSerialGC")

# Target.java says why it needs these.
PREDICTABLE_JIT = ("-Xbatch", "-XX:CompileCommand=quiet", "-XX:CompileCommand=exclude,shop.Cold::*")


@dataclass(frozen=True)
class Jdk:
    """One installation of a JDK."""

    version: int
    home: Path

    def tool(self, name: str) -> Path:
        return self.home / "bin" / name

    @property
    def program(self) -> Path:
        return self.tool("java")

    @property
    def libjvm(self) -> Path:
        return self.home / ("jre/lib/amd64" if self.version == 8 else "lib") / "server/libjvm.so"

    def options(self) -> list[str]:
        # Otherwise idle compiler threads end, between two looks at one process.
        steady = ["-XX:-UseDynamicNumberOfCompilerThreads"] if self.version >= 11 else []
        return ["-Xmx32m", "-XX:+DisplayVMOutputToStderr", f"-Djava.library.path={jar().parent}",
                *PREDICTABLE_JIT, *steady]

    def command(self, *steps: str, flags: Sequence[str] = (), from_jar: bool = False) -> Command:
        entry = ["-jar", jar()] if from_jar else ["-cp", jar(), "shop.Target"]
        return [self.program, *self.options(), *flags, *entry, *steps]

    def busy_command(self, *flags: str) -> Command:
        """It gives way to all other work, since it would take every CPU."""
        return [shutil.which("nice"), "-n", "19", self.program, "-Xmx32m", *flags, "-cp", jar(),
                "shop.Busy"]

    def hot_command(self, *steps: str, flags: Sequence[str] = ()) -> Command:
        return [self.program, "-Xmx32m", *flags, "-cp", jar(), "shop.Hot", *steps]

    def metered_command(self, *steps: str, flags: Sequence[str] = ()) -> Command:
        return [self.program, "-Xmx32m", *flags, "-cp", jar(), "shop.Metered", *steps]

    def traced_command(self, *steps: str, flags: Sequence[str] = ()) -> Command:
        return [self.program, "-Xmx64m", *flags, "-cp", jar(), "trade.Traced", *steps]

    def hosted_command(self, *steps: str) -> Command:
        """The host has a gate of its own, before it loads the JVM."""
        return [_host(), self.libjvm, *self.options(), f"-Djava.class.path={jar()}", "shop/Target",
                *steps]

    def stripped_copy(self, folder: Path) -> "Jdk":
        """Links to this JDK's files, but for the two whose real paths tell a JVM where it is."""
        copy = Jdk(self.version, folder / "jdk")
        tool("cp", "--recursive", "--symbolic-link", self.home, copy.home)
        copy.program.unlink()
        copy.libjvm.unlink()
        shutil.copy(self.program, copy.program)
        tool("strip", "--strip-all", "--remove-section=.gnu_debuglink", "-o", copy.libjvm,
             self.libjvm)
        return copy


JDK_8 = Jdk(8, RUNTIMES / "jdk-8")
JDK_11 = Jdk(11, RUNTIMES / "jdk-11/lib/jvm")
JDK_17 = Jdk(17, Path("/usr/lib/jvm/java-17-openjdk-amd64"))
JDK_21 = Jdk(21, RUNTIMES / "jdk-21/lib/jvm")
JDK_25 = Jdk(25, RUNTIMES / "jdk-25/lib/jvm")
JDKS = (JDK_8, JDK_11, JDK_17, JDK_21, JDK_25)

_JNI_HEADERS = (f"-I{JDK_17.home}/include", f"-I{JDK_17.home}/include/linux")


@once_per_run
def jar() -> Path:
    """The Java target. Its native libraries lie beside it."""
    folder, classes = cache_folder("java"), cache_folder("java-classes")
    tool(JDK_17.tool("javac"), *QUICK_TOOL, "-source", "8", "-target", "8", "-d", classes,
         SOURCES / "Target.java", SOURCES / "Busy.java", SOURCES / "Hot.java",
         SOURCES / "Metered.java", SOURCES / "Traced.java")
    tool(JDK_17.tool("jar"), *QUICK_TOOL, "cfe", folder / "checkout.jar", "shop.Target", "-C",
         classes, ".")
    shutil.copy(library(), folder)
    link(folder / "libshop.so", "jni.c", "-shared", "-fPIC", *_JNI_HEADERS)
    return folder / "checkout.jar"


@once_per_run
def _host() -> Path:
    return link(jar().with_name("jvm-host"), "jvm_host.c", *_JNI_HEADERS)


@once_per_run
def small_jdk() -> Jdk:
    """JDK 17 with only the module java.base."""
    home = cache_folder("small-jdk") / "jdk"
    tool(JDK_17.tool("jlink"), *QUICK_TOOL, "--add-modules", "java.base", "--output", home)
    return Jdk(JDK_17.version, home)
