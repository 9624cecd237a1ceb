"""Drives a program in a real terminal. The tmux server runs on an isolated host, and so does all that it starts."""

from __future__ import annotations

import re
import shlex
import subprocess
from collections.abc import Sequence

from harness import JobTest, environment
from stacks import Word

UNICODE = {"LC_ALL": "C.UTF-8"}


class Tmux:
    def __init__(self, case: JobTest) -> None:
        self._socket = case.work / "tmux.socket"
        self._work = case.work
        self.server = case.start(["tmux", "-u", "-S", self._socket, "-f", "/dev/null", "-D"], env=UNICODE)
        self.server.await_true(lambda: self._socket.exists() and self._call("start-server").returncode == 0, "tmux")

    def _call(self, *words: Word) -> subprocess.CompletedProcess[str]:
        return subprocess.run(["tmux", "-u", "-N", "-S", self._socket, *map(str, words)], env=environment(UNICODE),
                              stdin=subprocess.DEVNULL, capture_output=True, encoding="utf-8", timeout=60, check=False)

    def command(self, *words: Word) -> str:
        done = self._call(*words)
        if done.returncode != 0:
            raise AssertionError(f"tmux {words}: {done.stderr}")
        return done.stdout

    def open(self, command: Sequence[Word] | str, width: int = 80, height: int = 24) -> Window:
        """The window stays when its command has ended, and shows its status."""
        line = command if isinstance(command, str) else shlex.join(map(str, command))
        name = self.command("new-session", "-d", "-P", "-F", "#{session_id}", "-x", width, "-y", height, "-c", self._work,
                            "sh", "-c", f"trap : INT; {line}; echo status $?; exec cat").strip()
        return Window(self, name)


class Window:
    def __init__(self, tmux: Tmux, name: str) -> None:
        self._tmux, self._name = tmux, name

    def text(self, *options: str) -> str:
        """With -e, colours are kept as escapes."""
        return self._tmux.command("capture-pane", "-p", "-t", self._name, *options)

    def state(self, variable: str) -> str:
        return self._tmux.command("display-message", "-p", "-t", self._name, f"#{{{variable}}}").strip()

    def press(self, *keys: str) -> None:
        self._tmux.command("send-keys", "-t", self._name, *keys)

    def resize(self, width: int, height: int) -> None:
        self._tmux.command("resize-window", "-t", self._name, "-x", width, "-y", height)

    def await_text(self, *patterns: str, without: str | None = None) -> str:
        """Waits until the screen matches all patterns at once, and returns it."""
        def screen() -> str | None:
            text = self.text()
            fits = all(re.search(pattern, text, re.MULTILINE) for pattern in patterns)
            return text if fits and not (without and re.search(without, text, re.MULTILINE)) else None

        try:
            return self._tmux.server.await_true(screen, f"{patterns} without {without}")
        except AssertionError as error:
            raise AssertionError(f"{error}\n{self.text()}") from None
