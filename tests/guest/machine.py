"""Boots one of Debian's kernels under QEMU, with no network and no disk, to run a shell script."""

import contextlib
import fcntl
import io
import lzma
import re
import shutil
import subprocess
import tarfile
import tempfile
from collections.abc import Iterable
from pathlib import Path

from support import targets
from support.process import tool

# At the checkout's own path, its folders could clash with the guest's files and mounts.
JITSCOPE = Path("/usr/bin/jitscope")

# With a thread for each CPU, QEMU 7.2 may go on running the breakpoint that the kernel puts in its
# own code while it patches it, as it does for every probe. The kernel then oopses.
EMULATOR = ("qemu-system-x86_64", "-accel", "tcg,thread=single", "-smp", "2", "-m", "1G",
            "-nic", "none", "-display", "none", "-no-reboot")
# For the boot, and for a guest that is out of time to say what it waits for.
GRACE_S = 60

# The script leaves its results in /out, which goes to the host through the second serial port. If
# it writes /next, that runs as process 1 and has to run /finish itself. $limit is from the kernel's
# command line.
INIT = """#!/bin/busybox sh
/bin/busybox --install -s /bin
mount -t proc none /proc
mount -t sysfs none /sys
mount -t devtmpfs none /dev
mkdir -p /out /run /tmp /var/tmp /dev/shm
cd /tmp
chmod 1777 /tmp /out /dev/shm
echo 'stty -F /dev/ttyS1 raw; tar -cz -C /out . >/dev/ttyS1; poweroff -f' >/finish
(
	sleep $limit
	exec >/dev/console 2>&1
	echo "not done after $limit s"
	ps -T -o pid,ppid,stat,args | grep -v ']$'
	for task in /proc/[0-9]*/task/*; do
		[ -e $task/exe ] && echo $task $(cat $task/comm $task/wchan)
	done
	tail /out/*.log
	poweroff -f
) &
sh /script >/out/script.log 2>&1
[ -e /next ] && . /next
sh /finish
"""


def kernel(metapackage: str, cache: Path) -> Path:
    """A folder with the kernel that the metapackage stands for, and its overlayfs. Installs nothing."""
    package = re.search(r"Depends: (linux-image-\S+)", tool("apt-cache", "depends", metapackage))[1]
    kept = cache / f"{package}.files"
    cache.mkdir(parents=True, exist_ok=True)
    with open(cache / "lock", "w") as lock, tempfile.TemporaryDirectory(dir=cache) as name:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not kept.exists():
            folder = Path(name)
            tool("apt-get", "download", package, cwd=folder)
            tool("dpkg-deb", "--extract", *folder.glob("*.deb"), folder)
            (module,) = folder.rglob("overlay.ko*")
            unpack = lzma.decompress if module.suffix == ".xz" else bytes
            (folder / "boot/overlay.ko").write_bytes(unpack(module.read_bytes()))
            shutil.move(*folder.glob("boot/vmlinuz-*"), folder / "boot/vmlinuz")
            (folder / "boot").rename(kept)
    return kept


def libraries(program: Path) -> list[Path]:
    listing = subprocess.run(["ldd", program], capture_output=True, text=True).stdout
    return [Path(path) for path in re.findall(r"(/\S+) \(0x", listing)]


def copy_into(root: Path, files: Iterable[Path]) -> None:
    for path in files:
        copy = root / path.relative_to("/")
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, copy)


def install_jitscope(root: Path) -> None:
    copy = root / JITSCOPE.relative_to("/")
    copy.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(targets.JITSCOPE, copy)
    copy_into(root, libraries(targets.JITSCOPE))


def _pack(module: Path, files: list[Path], script: str, folder: Path) -> Path:
    root = folder / "root"
    for name in "bin", "dev", "proc", "sys":
        (root / name).mkdir(parents=True)
    copy_into(root, {*files, *(library for file in files for library in libraries(file))})
    install_jitscope(root)
    shutil.copy(shutil.which("busybox"), root / "bin")
    shutil.copy(module, root)
    (root / "script").write_text(script)
    (root / "init").write_text(INIT)
    (root / "init").chmod(0o755)
    tool("sh", "-c", "find . | cpio --quiet -o -H newc >../initrd", cwd=root)
    return folder / "initrd"


def run(boot: Path, files: list[Path], script: str, limit_s: int) -> dict[str, bytes]:
    """Returns the files that the script left in /out. `files` keep their paths in the guest."""
    with tempfile.TemporaryDirectory(prefix="jitscope-guest-") as name:
        folder = Path(name)
        console, results = folder / "console", folder / "results"
        initrd = _pack(boot / "overlay.ko", files, script, folder)
        # A kernel that hangs gives no results either, and only its console says why.
        with contextlib.suppress(subprocess.TimeoutExpired):
            subprocess.run([*EMULATOR, "-kernel", boot / "vmlinuz", "-initrd", initrd,
                            "-append", f"console=ttyS0 quiet oops=panic panic=-1 limit={limit_s}",
                            "-serial", f"file:{console}", "-serial", f"file:{results}"],
                           stdin=subprocess.DEVNULL, check=True, timeout=limit_s + GRACE_S)
        if not results.stat().st_size:
            raise RuntimeError(f"the guest gave no results:\n{console.read_text(errors='replace')}")
        with tarfile.open(fileobj=io.BytesIO(results.read_bytes())) as archive:
            return {str(Path(member.name)): archive.extractfile(member).read()
                    for member in archive if member.isfile()}
