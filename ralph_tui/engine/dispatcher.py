"""Passes signals and commands to the run. It takes an abort even before the run has begun."""

import _thread
import signal
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext

from ralph_tui.control import commands
from ralph_tui.engine.controls import ABORTED_BY_USER, Controls
from ralph_tui.engine.server import Handler
from ralph_tui.errors import RalphError
from ralph_tui.git.interrupt import GitCommands
from ralph_tui.process.suspension import suspend_inside


class Dispatcher:
    """The first snapshot comes before the run is journalled, and can wait on a git filter."""

    def __init__(self) -> None:
        self.git = GitCommands()
        self._aborted: str | None = None
        self._finishing: str | None = None
        self._controls: Controls | None = None
        self._handle: Handler | None = None
        self._settled = threading.Event()  # The run has begun, or never will.

    def connect(self, controls: Controls, handle: Handler) -> None:
        self._controls, self._handle = controls, handle
        if self._aborted:
            controls.abort(self._aborted)
        if self._finishing:
            controls.finish(self._finishing)
        self._settled.set()

    def close(self) -> None:
        self._settled.set()

    def carry_out(self, command: commands.Command) -> str:
        if command == commands.Abort():
            self.abort(ABORTED_BY_USER)
            return "Aborting."
        self._settled.wait()
        if self._handle is None:
            raise RalphError("The run did not start.")
        return self._handle(command)

    def abort(self, why: str) -> None:
        self._aborted = self._aborted or why
        if self._controls:
            self._controls.abort(why)
        self.git.interrupt()

    def finish(self, why: str) -> None:
        self._finishing = why
        if self._controls:
            self._controls.finish(why)

    def handle_signals(self) -> None:
        if threading.current_thread() is not threading.main_thread():
            return
        _on(signal.SIGINT, self.abort, ABORTED_BY_USER)
        _on(signal.SIGTERM, self.abort, "The engine was told to terminate.")
        if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # nohup
            _on(signal.SIGHUP, self.finish, "The terminal closed.")
        suspend_inside(self._suspended)

    def _suspended(self) -> AbstractContextManager[object]:
        return self._controls.suspended() if self._controls else nullcontext()


def _on(number: signal.Signals, act: Callable[[str], None], why: str) -> None:
    # A handler can interrupt the holder of any lock, so it acts on a thread of its own.
    signal.signal(number, lambda *_: _thread.start_new_thread(act, (why,)))
