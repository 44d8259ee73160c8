"""A program in a terminal: a tmux server of the test's own, with one window."""

import os
import re
import shlex
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from .case import require
from .process import tool, wait_until

POLL_S = 0.05


class Terminal:
    """Once the program has ended, the screen shows "status N"."""

    def __init__(self, command: Sequence[object], folder: Path, env: dict[str, str],
                 size: tuple[int, int] = (132, 30)) -> None:
        require(shutil.which("tmux"), "tmux is not installed; see `make deps`")
        self._socket = folder / "tmux"
        self._env = {**env, "PATH": os.environ["PATH"], "LC_ALL": "C.UTF-8", "SHELL": "/bin/sh"}
        script = f"trap : INT; {shlex.join(map(str, command))}; echo status $?; exec cat"
        self._tmux("new-session", "-d", "-x", str(size[0]), "-y", str(size[1]), script)

    def __enter__(self) -> "Terminal":
        return self

    def __exit__(self, *_: object) -> None:
        self._tmux("kill-server")

    def _tmux(self, *arguments: str) -> str:
        return tool("tmux", "-f", "/dev/null", "-S", self._socket, *arguments, env=self._env)

    @property
    def screen(self) -> str:
        return self._tmux("capture-pane", "-p")

    @property
    def styled_screen(self) -> str:
        """With the escape sequences of its colours."""
        return self._tmux("capture-pane", "-p", "-e")

    def press(self, *keys: str) -> None:
        """Each is one of tmux's names for a key, or else text."""
        self._tmux("send-keys", "--", *keys)

    def resize(self, width: int, height: int) -> None:
        self._tmux("resize-window", "-x", str(width), "-y", str(height))

    def until(self, find: Callable[[str], Any]) -> Any:
        """The first true value of find(screen)."""
        return wait_until(lambda: find(self.screen), lambda: f"the screen is\n{self.screen}", POLL_S)

    def await_text(self, pattern: str) -> re.Match[str]:
        return self.until(lambda screen: re.search(pattern, screen, re.M))
