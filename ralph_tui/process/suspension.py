"""Ctrl+Z: lets the engine freeze its jobs before it stops, and lets a command wake it."""

import _thread
import os
import signal
import threading
from collections.abc import Callable, Collection
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import psutil


def suspend_inside(frozen: Callable[[], AbstractContextManager[object]]) -> None:
    """From now on, SIGTSTP stops this process inside `frozen()`. Call it on the main thread."""
    one_at_a_time = threading.Lock()
    wanted = threading.Event()

    def suspend() -> None:
        with one_at_a_time:
            if wanted.is_set():
                with frozen():
                    if wanted.is_set():  # SIGCONT may have come while we were freezing.
                        wanted.clear()
                        signal.raise_signal(signal.SIGSTOP)

    def on_suspend(*_: object) -> None:
        wanted.set()
        _thread.start_new_thread(suspend, ())  # A handler can interrupt the holder of any lock.

    signal.signal(signal.SIGTSTP, on_suspend)
    signal.signal(signal.SIGCONT, lambda *_: wanted.clear())
    # Woken in the background under `stty tostop`, our first line of output would stop us again.
    signal.signal(signal.SIGTTOU, signal.SIG_IGN)


class LockHolder:
    """The process that has all of these files open. That proves it, where a stored pid cannot."""

    def __init__(self, locks: Collection[Path]) -> None:
        self._locks = {os.path.realpath(path) for path in locks}
        self._woken: psutil.Process | None = None

    def wake(self) -> None:
        """Continues it if it is stopped."""
        for process in self._find(only_stopped=True):
            with suppress(Exception):
                process.resume()
                self._woken = process

    def suspend_again(self) -> None:
        if self._woken:
            with suppress(Exception):  # psutil refuses if the pid has been reused.
                self._woken.send_signal(signal.SIGTSTP)

    def family(self) -> list[int]:
        """Its pid, and those of all that run below it."""
        pids = []
        for process in self._find(only_stopped=False):
            pids.append(process.pid)
            with suppress(Exception):
                pids += [child.pid for child in process.children(recursive=True)]
        return pids

    def _find(self, *, only_stopped: bool) -> "list[psutil.Process]":
        import psutil

        found = []
        for process in psutil.process_iter():
            with suppress(Exception):
                is_candidate = not only_stopped or process.status() == psutil.STATUS_STOPPED
                if is_candidate and self._locks <= {file.path for file in process.open_files()}:
                    found.append(process)
        return found
