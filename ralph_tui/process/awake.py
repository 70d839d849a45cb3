"""Keeps the machine from going to sleep, where the system offers a way to."""

import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress


class KeepAwake:
    """The program that holds off sleep ends by itself if this process is killed."""

    def __init__(self, is_needed: Callable[[], bool]) -> None:
        self._is_needed = is_needed
        self._lock = threading.Lock()
        self._tried = False  # A program that fails is not started again until after a pause.
        self._closed = False
        self._inhibitor: subprocess.Popen[bytes] | None = None

    def update(self) -> None:
        with self._lock:
            if self._closed or not self._is_needed():
                self._release()
            elif not self._tried:
                self._tried = True
                with suppress(OSError):
                    self._inhibitor = subprocess.Popen(
                        _inhibitor_command(),
                        cwd="/",
                        stdin=subprocess.PIPE,
                        stdout=subprocess.DEVNULL,
                        stderr=subprocess.DEVNULL,
                        start_new_session=True,  # with no terminal to ask for a password on
                    )

    def close(self) -> None:
        self._closed = True
        self.update()

    def _release(self) -> None:
        inhibitor, self._inhibitor, self._tried = self._inhibitor, None, False
        if inhibitor:
            with inhibitor, suppress(OSError):  # Until it is waited for, the pid stays ours.
                os.killpg(inhibitor.pid, signal.SIGKILL)


def _inhibitor_command() -> list[str]:
    if sys.platform == "darwin":
        return ["caffeinate", "-i", "-w", str(os.getpid())]
    # `cat` ends when our end of its input closes.
    return ["systemd-inhibit", "--what=sleep", "--who=ralph-tui", "--why=A run is at work", "cat"]
