"""Runs the dashboard or a replay on the user's terminal.

Either leaves in good order on a signal, and never outlives the terminal. The apps are imported
inside the functions, so that a caller can import this module and start the engine first.
"""

import gc
import os
import select
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress

from ralph_tui.errors import RalphError
from ralph_tui.git.interrupt import GitCommands
from ralph_tui.git.repo import Repo
from ralph_tui.journal.journal import Follower
from ralph_tui.journal.state import Run
from ralph_tui.project.launcher import Launcher
from ralph_tui.threads import in_background

_SIGNALS = (signal.SIGTERM, signal.SIGHUP, signal.SIGINT, signal.SIGQUIT)
_GRACE_SECONDS = 2
_SAVE_TITLE = b"\x1b[22;2t"
_RESTORE_TITLE = b"\x1b]2;\x1b\\\x1b[23;2t"  # Cleared first, for terminals that save none.


def run_dashboard(launcher: Launcher) -> Run | None:
    """Returns the last run that it showed live. Raises the error of a run that never started."""
    gc.disable()  # Until the first frame: start-up makes many objects and little garbage.
    from ralph_tui.ui.actions import LiveDashboard
    from ralph_tui.ui.session import LiveSession

    with _leaving_no_git_behind(), closing(LiveSession(launcher)) as session:
        app = LiveDashboard(session)
        with guarded_terminal(lambda: session.store.update(leaving="now")):
            app.run()
    if app.return_code:
        raise RalphError(
            "The dashboard crashed. A live run finishes its iteration and spends no more.",
            "Open it again with `ralph-tui`.",
        )
    view = session.store.view
    if view.watched:
        return view.run
    if view.start_error and launcher.first_run:
        raise view.start_error
    return None


def run_replay(repo: Repo, follower: Follower) -> None:
    from ralph_tui.ui.replay import ReplayDashboard, ReplaySession

    with closing(ReplaySession(repo, follower)) as session:
        app = ReplayDashboard(session)
        with guarded_terminal(lambda: session.store.update(leaving="now")):
            app.run()
    if app.return_code:
        raise RalphError("The replay crashed.", "`ralph-tui report` prints the run instead.")


@contextmanager
def _leaving_no_git_behind() -> Iterator[None]:
    """The dashboard's own `git status` can wait on the same filter as the run's."""
    commands = GitCommands()
    with commands.as_default():
        try:
            yield
        finally:
            commands.end_slow_ones()


@contextmanager
def guarded_terminal(leave: Callable[[], object]) -> Iterator[None]:
    """Calls `leave`, on another thread, on a signal or a hang-up. That becomes the exit code."""
    received: list[int] = []

    def on_signal(number: int, _frame: object = None) -> None:
        received.append(number)
        if not os.isatty(0):
            _abandon_terminal()
        # A handler interrupts the event loop without waking it, perhaps while it holds a lock.
        in_background(leave)

    def await_hangup() -> None:
        # No SIGHUP comes under nohup or setsid, nor from a shell that keeps it to itself. The
        # key reader notices too, but it rests while an editor has the terminal.
        poller = select.poll()
        poller.register(0, 0)
        if any(event & (select.POLLHUP | select.POLLERR) for _, event in poller.poll()):
            on_signal(signal.SIGHUP)

    old_handlers = {number: signal.signal(number, on_signal) for number in _SIGNALS}
    if os.isatty(0):
        in_background(await_hangup)
    _write(_SAVE_TITLE)
    try:
        yield
    finally:
        _write(_RESTORE_TITLE)
        for number, handler in old_handlers.items():
            signal.signal(number, handler)
        if received:
            sys.exit(128 + received[0])


def _write(escape: bytes) -> None:
    if os.isatty(2):
        with suppress(OSError):
            os.write(2, escape)


def _abandon_terminal() -> None:
    """Sends output nowhere, and exits soon in any case.

    Textual's writer dies on a closed terminal, and the app may then wait for it for ever.
    """
    with suppress(OSError), open(os.devnull, "wb") as nowhere:
        os.dup2(nowhere.fileno(), 1)
        os.dup2(nowhere.fileno(), 2)
    deadline = threading.Timer(_GRACE_SECONDS, os._exit, [128 + signal.SIGHUP])
    deadline.daemon = True
    deadline.start()
