"""The base class of the guest's tests: one boot runs a script, and each test reads what it left."""

import os
import shlex
from pathlib import Path

import machine
from support.case import Case
from support.java import jar, small_jdk
from support.report import parse
from support.targets import MONO_6_8, library, native

QUICK_JVM = ("-Xint", "-XX:+UseSerialGC")
HERE = Path(__file__).parent


def words(command: list) -> str:
    return shlex.join(map(str, command))


def common_files() -> list[Path]:
    return [Path("/usr/lib/mono/4.5/System.dll").resolve(), Path("/usr/lib/libmono-native.so"),
            native(), library(), MONO_6_8.program, *MONO_6_8.assembly().parent.iterdir(),
            Path("/etc/mono/config"), Path("/usr/lib/mono/4.5/mscorlib.dll"),
            *Path("/usr/lib/mono/aot-cache").glob("*/mscorlib.dll.so"), *jar().parent.iterdir(),
            *(path for path in small_jdk().home.rglob("*") if path.is_file())]


def scenario(name: str, **more: list) -> str:
    """That script of this folder, after steps.sh and the commands that both use."""
    commands = {"jitscope": [machine.JITSCOPE], "native": [native()], "mono": MONO_6_8.command(),
                "java": small_jdk().command(flags=(*QUICK_JVM, "-Xmx400m")), **more}
    return "\n".join([*(f"export {key.upper()}={shlex.quote(' '.join(map(str, command)))}"
                        for key, command in commands.items()),
                      (HERE / "steps.sh").read_text(), (HERE / name).read_text()])


class GuestCase(Case):
    needs_bpf = False
    limit_s = 400
    metapackage: str
    cache: Path
    results: dict[str, bytes]

    @classmethod
    def boot(cls, script: str, *files: Path) -> None:
        """GUEST_RESULTS names a folder that gets a copy of what the script left."""
        cls.results = machine.run(machine.kernel(cls.metapackage, cls.cache), [*common_files(), *files], script,
                                  cls.limit_s)
        for name, data in cls.results.items() if "GUEST_RESULTS" in os.environ else ():
            path = Path(os.environ["GUEST_RESULTS"], cls.__name__, name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(data)

    def text(self, name: str) -> str:
        self.assertIn(name, self.results, self.results["script.log"].decode(errors="replace")[-3000:])
        return self.results[name].decode(errors="replace")

    def stored(self, store: str) -> dict[str, bytes]:
        return {path: data for path, data in self.results.items()
                if path.startswith(f"{store}/crashes/") and path.endswith(".json")}

    def reports_in(self, store: str) -> list[dict]:
        return [parse(data) for data in self.stored(store).values()]
