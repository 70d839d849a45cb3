"""Lets an abort end our own git commands, which may wait on a signer, filter or lock for ever.

After an abort, a command that works goes on, and one that waits is ended with all it started.
Its caller gets `GitInterrupted`, and stops where it is. The next run takes the work up as it does
after a crash.
"""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING

from ralph_tui.process.survivors import Survivor
from ralph_tui.threads import in_background

if TYPE_CHECKING:
    from ralph_tui.process.watched_command import WatchedCommand

_SAMPLE_SECONDS = 0.1
_HELPER_SECONDS = 1  # that git may wait on a program that it started
_IDLE_SECONDS = 3  # that it may wait on anything else, which can be a slow disk


class GitInterrupted(Exception):
    """It is no GitError, so that no caller takes it for git's answer and carries on."""


class GitCommands:
    """The git commands of a run, of one of its lanes, or of a dashboard."""

    def __init__(self, run: "GitCommands | None" = None) -> None:
        self.survivors: list[Survivor] = run.survivors if run else []
        self.ended_any = False
        self._run = run
        self._lock: threading.Lock = run._lock if run else threading.Lock()
        self._interrupted = False
        self._running: set[RunningGit] = set()

    @property
    def pids(self) -> list[int]:
        with self._lock:
            return [git.pid for git in self._running]

    @property
    def is_interrupted(self) -> bool:
        return self._interrupted

    def interrupt(self) -> None:
        """From now on, none of them may wait for long. It returns at once."""
        with self._lock:
            self._interrupted = True
            for git in self._running:
                git.watch()

    def end_slow_ones(self) -> None:
        """For a process that is about to exit, and would leave them waiting."""
        with self._lock:
            running = list(self._running)
        for git in running:
            if time.time() - git.started_at > _HELPER_SECONDS:
                git.end()

    @contextmanager
    def on_this_thread(self) -> Iterator[None]:
        """The commands that this thread runs inside are counted among these."""
        token = _of_this_thread.set(self)
        try:
            yield
        finally:
            _of_this_thread.reset(token)

    @contextmanager
    def as_default(self) -> Iterator[None]:
        """So are those of every thread that has made no other choice."""
        _defaults.append(self)
        try:
            yield
        finally:
            _defaults.remove(self)

    @contextmanager
    def _including(self, git: "RunningGit") -> Iterator[None]:
        groups = [self, self._run] if self._run else [self]
        with self._lock:
            for group in groups:
                group._running.add(git)
                if group._interrupted:
                    git.watch()
        try:
            yield
        finally:
            self.survivors += git.finish()
            with self._lock:
                for group in groups:
                    group._running.discard(git)
                    group.ended_any |= git.was_ended


_defaults: list[GitCommands] = []
_of_this_thread: ContextVar[GitCommands | None] = ContextVar("git_commands", default=None)


class RunningGit:
    def __init__(self, pid: int, mark: str) -> None:
        self.was_ended = False
        self.pid = pid
        self._mark = mark
        self.started_at = time.time()
        self._finished = threading.Event()
        self._watcher: threading.Thread | None = None
        self._survivors: list[Survivor] = []

    def watch(self) -> None:
        self._watcher = self._watcher or in_background(self._end_if_it_waits)

    def end(self) -> None:
        self.was_ended = True
        self._command().end()

    def finish(self) -> list[Survivor]:
        """Call it once git has exited. Returns when nothing is being ended any more."""
        self._finished.set()
        if self._watcher:
            self._watcher.join()
        return self._survivors

    def _end_if_it_waits(self) -> None:
        if self._finished.wait(_SAMPLE_SECONDS):  # Most do, and psutil is never loaded.
            return
        command = self._command()
        while not self._finished.wait(_SAMPLE_SECONDS):
            command.sample(longest=3 * _SAMPLE_SECONDS)
            if command.waited >= (_HELPER_SECONDS if command.has_helper else _IDLE_SECONDS):
                self.was_ended = True
                self._survivors = command.end()
                return

    def _command(self) -> "WatchedCommand":
        from ralph_tui.process.watched_command import WatchedCommand

        return WatchedCommand(self.pid, self._mark, self.started_at, "git")


def can_be_interrupted() -> bool:
    """True in an engine or a dashboard."""
    return _current() is not None


@contextmanager
def interruptible(pid: int, mark: str, succeeded: Callable[[], bool]) -> Iterator[None]:
    """Wait inside for a git that has a session of its own, and `mark` in its environment."""
    commands = _current()
    if commands is None:
        yield
        return
    git = RunningGit(pid, mark)
    with commands._including(git):
        yield
    if git.was_ended and not succeeded():
        raise GitInterrupted


def _current() -> GitCommands | None:
    return _of_this_thread.get() or next(reversed(_defaults), None)
