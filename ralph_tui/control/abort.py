"""Aborts the live run from another process, and finds out whether that has worked."""

import time
from contextlib import suppress

from ralph_tui.control import commands
from ralph_tui.control.client import NoAnswer, NoLiveRun, engine_of, send
from ralph_tui.errors import RalphError
from ralph_tui.journal.events import RunEnded
from ralph_tui.journal.fold import CRASHED
from ralph_tui.journal.journal import Follower, latest_run, read_run
from ralph_tui.journal.store import KEEPERS_LOCK_NAME, Store, is_locked
from ralph_tui.process import locks
from ralph_tui.process.survivors import identify, still_running

_ABORT_SECONDS = 20
_WAKE_SECONDS = 1


def abort_and_wait(store: Store) -> str:
    """Returns once the run has gone, so that a script can start the next. Raises if it has not."""
    deadline = time.monotonic() + _ABORT_SECONDS
    earlier = latest_run(store)
    with suppress(NoAnswer):
        _send_abort(store, deadline)
    wake_at = time.monotonic() + _WAKE_SECONDS
    while is_locked(store) or locks.is_locked(store.path / KEEPERS_LOCK_NAME):
        if _has_successor(store, earlier):
            break
        if time.monotonic() > deadline:
            raise _not_ended(store)
        if time.monotonic() > wake_at:  # It may have been stopped since it answered.
            engine_of(store).wake()
            wake_at += _WAKE_SECONDS
        time.sleep(0.01)
    end = _new_end(store, earlier)
    if end and end.left_running:
        raise RalphError(end.reason)
    if end and end.outcome != "aborted":
        return f"The run has ended as {end.outcome}. {end.reason}".strip()
    return "Aborted."


def _send_abort(store: Store, deadline: float) -> None:
    """An engine holds the lock for a moment before it listens, and after it has stopped to."""
    was_live = False
    while True:
        try:
            send(store, commands.Abort(), patience=deadline - time.monotonic())
        except NoLiveRun:
            if is_locked(store) and time.monotonic() < deadline:
                was_live = True
                engine_of(store).wake()
                time.sleep(0.05)
                continue
            if not (was_live or is_locked(store)):
                raise
        return


def _new_end(store: Store, earlier: Follower | None) -> RunEnded | None:
    """None if the abort came before the run was recorded."""
    if earlier and _has_successor(store, earlier):
        return read_run(earlier.folder).end
    latest = latest_run(store)
    if latest is None or (earlier and earlier.run.end and earlier.folder == latest.folder):
        return None
    return latest.run.end


def _has_successor(store: Store, aborted: Follower | None) -> bool:
    """A script that starts runs in a loop may take the lock again before we see it free."""
    if aborted is None or aborted.run.end or store.next_run() <= aborted.folder.id + 1:
        return False
    end = read_run(aborted.folder).end
    return end is not None and end.reason != CRASHED


def _not_ended(store: Store) -> RalphError:
    cause = f"The run has not ended after {_ABORT_SECONDS} seconds."
    if survivors := identify(engine_of(store, keepers_too=True).family()):
        cause += f" {still_running(dict.fromkeys(survivors))}"
    return RalphError(cause, "End what is left yourself.")
