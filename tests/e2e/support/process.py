"""Child processes with a time limit, output in files, and a process group to end them by."""

import contextlib
import os
import re
import signal
import subprocess
import tempfile
import time
from pathlib import Path

TIMEOUT_S = 60


def wait_until(condition, describe, interval_s=0.01):
    """Returns the first true value of condition(), or fails with the text of describe()."""
    deadline = time.monotonic() + TIMEOUT_S
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"timed out: {describe()}")
        time.sleep(interval_s)
    return value


def tool(*command, **options):
    """Runs a compiler or the like, which must succeed, and returns its output."""
    result = subprocess.run(command, capture_output=True, text=True, errors="replace",
                            stdin=subprocess.DEVNULL, timeout=5 * TIMEOUT_S, **options)
    if result.returncode:
        raise RuntimeError(f"{command} failed:\n{result.stdout}{result.stderr}")
    return result.stdout


def kernel_state(pid):
    """The state letter of a process's main thread."""
    return Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[0].decode()


def await_state(pid, letter):
    """Waits for a process's main thread to be in that state."""
    wait_until(lambda: kernel_state(pid) == letter,
               lambda: f"process {pid} is in state {kernel_state(pid)}, not {letter}")


class Process:
    """A started command. Its standard input is a pipe, which opens a target's gates."""

    def __init__(self, command, **options):
        self.command = command
        self._stdout = tempfile.TemporaryFile("a+b")
        self._stderr = tempfile.TemporaryFile("a+b")
        self._gates_opened = 0
        self._child = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=self._stdout,
                                       stderr=self._stderr, bufsize=0, start_new_session=True,
                                       **options)
        self.pid = self._child.pid

    @staticmethod
    def _read(file):
        return os.pread(file.fileno(), os.fstat(file.fileno()).st_size, 0).decode(
            errors="surrogateescape")

    @property
    def stdout(self):
        return self._read(self._stdout)

    @property
    def stderr(self):
        return self._read(self._stderr)

    @property
    def status(self):
        """As a shell gives it, or None while running. The pid stays ours until close()."""
        end = os.waitid(os.P_PID, self.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT)
        if end is None:
            return None
        return end.si_status + (0 if end.si_code == os.CLD_EXITED else 128)

    def __str__(self):
        return (f"{' '.join(map(str, self.command))!a} (status {self.status})\n"
                f"--- stdout\n{self._excerpt(self.stdout)}\n"
                f"--- stderr\n{self._excerpt(self.stderr)}")

    @staticmethod
    def _excerpt(text):
        return text[-3000:].encode("ascii", "backslashreplace").decode().replace("\x1b", "^[")

    def await_output(self, find):
        """Returns the first true value of find(); fails if the process ends without one."""
        wait_until(lambda: find() or self.status is not None, lambda: f"no sign from {self}")
        if not (value := find()):
            raise AssertionError(f"ended too soon: {self}")
        return value

    def await_gate(self):
        """Waits for the target to reach its next gate, and returns the target's pid."""
        pids = self.await_output(
            lambda: re.findall(r"^ready (\d+)\n", self.stdout, re.M)[self._gates_opened:])
        return int(pids[0])

    def open_gate(self):
        self._gates_opened += 1
        self.write(b"\n")

    def write(self, data):
        self._child.stdin.write(data)

    def send_signal(self, number):
        os.kill(self.pid, number)

    @contextlib.contextmanager
    def stopped(self):
        self.send_signal(signal.SIGSTOP)
        await_state(self.pid, "T")
        yield
        self.send_signal(signal.SIGCONT)

    def wait(self):
        wait_until(lambda: self.status is not None, lambda: f"still running: {self}", 0.002)
        return self

    def finish(self):
        """Opens every gate that is left and waits for the end."""
        self._child.stdin.close()
        return self.wait()

    def close(self):
        os.killpg(self.pid, signal.SIGKILL)
        self._child.wait(TIMEOUT_S)
        for file in self._child.stdin, self._stdout, self._stderr:
            file.close()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()
