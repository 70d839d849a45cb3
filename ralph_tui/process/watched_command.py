"""Watches and ends a short command that runs under no keeper, with the helpers that it starts."""

import sys
import time

import psutil

from ralph_tui.process.lookup import PSUTIL_ERRORS
from ralph_tui.process.marked_tree import MarkedTree
from ralph_tui.process.survivors import Survivor, identify
from ralph_tui.process.tree import Sweep

_BUSY_SHARE = 0.05  # of one core


class WatchedCommand:
    """A child of ours in a session of its own, with `mark` in its environment."""

    def __init__(self, pid: int, mark: str, started_at: float, program: str) -> None:
        self.waited = 0.0  # the seconds in which the program itself was seen to do nothing
        self.has_helper = False
        self._tree = MarkedTree(pid, mark, started_at)
        self._program = program
        self._cpu_seconds: dict[int, float] = {}
        self._sampled_at = time.monotonic()

    def sample(self, longest: float) -> None:
        """At most `longest` seconds count, because we may have been stopped meanwhile."""
        earlier, self._cpu_seconds = self._cpu_seconds, {}
        is_runnable = self.has_helper = False
        for member in self._tree.members():
            try:
                process = psutil.Process(member.pid)
                if process.name() == self._program:
                    self._cpu_seconds[member.pid] = sum(process.cpu_times()[:2])
                    is_runnable |= _is_runnable(process)
                elif member.pid != self._tree.agent:
                    self.has_helper = True
            except PSUTIL_ERRORS:
                continue
        now = time.monotonic()
        elapsed, self._sampled_at = min(now - self._sampled_at, longest), now
        used = sum(total - earlier.get(pid, 0) for pid, total in self._cpu_seconds.items())
        if not is_runnable and used < elapsed * _BUSY_SHARE:
            self.waited += elapsed

    def end(self) -> list[Survivor]:
        Sweep(self._tree).finish()
        return identify(member.pid for member in self._tree.members())


def _is_runnable(process: psutil.Process) -> bool:
    """On macOS, a process that sleeps is reported as running too."""
    busy = (psutil.STATUS_RUNNING, psutil.STATUS_DISK_SLEEP)
    return sys.platform == "linux" and process.status() in busy
