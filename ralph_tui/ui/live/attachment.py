"""Follows the repo's latest run, whoever started it."""

import os
import threading
from collections.abc import Callable
from contextlib import suppress

from ralph_tui.control.client import NoLiveRun, UpdateStream
from ralph_tui.journal.journal import Follower, latest_run, read_run
from ralph_tui.journal.lock import is_locked
from ralph_tui.journal.state import Run
from ralph_tui.journal.store import Store
from ralph_tui.ui.live.board import Board
from ralph_tui.ui.live.threads import Threads

_LOOK_SECONDS = 0.25
_WATCHED_SECONDS = 1  # Pulses tell of all but a lost connection.


class Attachment:
    def __init__(
        self, store: Store, board: Board, threads: Threads, on_new_plan: Callable[[], None]
    ) -> None:
        self._store = store
        self._board = board
        self._threads = threads
        self._on_new_plan = on_new_plan
        self._lock = threading.RLock()
        self._follower: Follower | None = None
        self._watch: UpdateStream | None = None
        self._runs_stamp = 0

    def open(self) -> None:
        """Attach to a live run. One that is over is only history for the ready screen."""
        self._runs_changed()
        if follower := latest_run(self._store):
            self._follower = follower
            self._board.post(run=follower.run, folder=follower.folder)
            if follower.run.state != "idle":
                self._board.post(ready=False, watched=True)
                self._connect(follower)
        else:
            self._before_any_run()

    def _before_any_run(self) -> None:
        """Notes and a chosen task may already be waiting."""
        self._board.post(run=read_run(self._store.folder(0)))

    def look(self, *, ours: bool = False) -> None:
        """Attach to the latest run if it is new. Our own may be over before we first look."""
        with self._lock:
            follower, old = latest_run(self._store), self._follower
            missed = ours and not self._board.view.watched
            if follower is None:
                self._before_any_run()
            elif missed or old is None or old.folder != follower.folder:
                self._follower = follower
                self._board.post(
                    run=follower.run,
                    folder=follower.folder,
                    activities=(),
                    ready=False,
                    watched=True,
                    start_error=None,
                    aborting=False,
                )
                self._on_new_plan()
                self.close()
            if self._follower and self._watch is None and self._board.view.live:
                self._connect(self._follower)

    def catch_up(self) -> None:
        with self._lock:
            if self._follower and self._follower.poll():
                self._post(self._follower.run)

    def _post(self, run: Run, **more: object) -> None:
        found_plan = run.plan != self._board.view.run.plan
        self._board.post(run=run, **more)
        if found_plan:
            self._on_new_plan()

    def serve(self) -> None:
        while not self._threads.closed.wait(_WATCHED_SECONDS if self._watch else _LOOK_SECONDS):
            if self._watch is None and (
                self._board.view.live or is_locked(self._store) or self._runs_changed()
            ):
                self.look()
            if self._board.view.run.end:  # A note or an undo can come from another terminal.
                self.catch_up()

    def close(self) -> None:
        watch, self._watch = self._watch, None
        if watch:
            watch.close()

    def _runs_changed(self) -> bool:
        """A short run can come and go between two looks at the lock."""
        old = self._runs_stamp
        with suppress(OSError):
            self._runs_stamp = os.stat(self._store.path / "runs").st_mtime_ns
        return self._runs_stamp != old

    def _connect(self, follower: Follower) -> None:
        try:
            watch = self._watch = UpdateStream(self._store)
        except NoLiveRun:
            if is_locked(self._store):
                self.catch_up()  # The engine is on its way in or out: `serve` tries again.
            else:
                self._settle(follower)
        else:
            self._threads.start(lambda: self._listen(watch, follower))

    def _listen(self, watch: UpdateStream, follower: Follower) -> None:
        self.catch_up()
        for update in watch:
            with self._lock:
                if watch is self._watch:
                    follower.poll()
                    self._post(follower.run, activities=update.activities)
        with self._lock:
            if watch is self._watch:
                self._watch = None
                follower.poll()
                # A live engine may drop a watcher that fell behind: `serve` then connects again.
                if follower.run.end or not is_locked(self._store):
                    self._settle(follower)

    def _settle(self, follower: Follower) -> None:
        follower.settle()
        self._post(follower.run, activities=(), load=None)
