"""What the user wants of the run. Commands arrive on any thread; drivers wait here."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from ralph_tui.errors import RalphError
from ralph_tui.journal import events as ev
from ralph_tui.journal.clock import elapsed
from ralph_tui.journal.journal import Journal
from ralph_tui.process.keeper_client import Job, Keeper

# Signal handlers run only on the main thread, and a signal does not always wake it.
_WAKE_SECONDS = 1


class Controls:
    def __init__(self, journal: Journal) -> None:
        self.finishing = ""  # why the run is to end after this iteration
        self.background: list[Keeper] = []  # stopped by an abort, but never frozen
        self._journal = journal
        self._changed = threading.Condition()
        self._aborted: dict[int, str] = {}  # why, for each lane; 0 is the whole run
        self._thread = threading.local()
        self._busy: dict[Keeper, int] = {}  # each with its lane
        self._waiting = 0
        self._frozen_at: float | None = None
        self._frozen_seconds = 0.0
        self._skips = 0

    @property
    def aborted(self) -> str:
        """Why the run, or the lane that this thread works for, was aborted. Empty until then."""
        return self._aborted.get(0) or self._aborted.get(getattr(self._thread, "lane", 0), "")

    @property
    def ending(self) -> str:
        return self.aborted or self.finishing

    def clock(self) -> float:
        """Seconds that stand still while the run is frozen and while the machine sleeps."""
        with self._changed:
            return (self._frozen_at or time.monotonic()) - self._frozen_seconds

    def keeper_pids(self) -> list[int]:
        with self._changed:
            return [keeper.pid for keeper in self._busy]

    def abort(self, why: str = "You aborted it.") -> str:
        with self._changed:
            self._aborted.setdefault(0, why)
            for keeper in (*self._busy, *self.background):
                keeper.stop()
            self._changed.notify_all()
            self._unfreeze()
        return "Aborted."

    def abort_lane(self, lane: int) -> str:
        with self._changed:
            at_work = (
                it
                for it in self._journal.run.task_progress
                if not it.settled and it.stage != "held"
            )
            if not lane or all(progress.lane != lane for progress in at_work):
                raise RalphError(f"No task is under way in lane {lane}.")
            self._aborted[lane] = "You aborted its lane."
            for keeper in (keeper for keeper, its in self._busy.items() if its == lane):
                keeper.stop()
            self._changed.notify_all()
        return f"Aborted lane {lane}. Its branch is kept."

    def lane_was_aborted(self, lane: int) -> bool:
        return lane in self._aborted and 0 not in self._aborted

    def free_lane(self, lane: int) -> None:
        self._aborted.pop(lane, None)

    @contextmanager
    def in_lane(self, lane: int) -> Iterator[None]:
        self._thread.lane = lane
        try:
            yield
        finally:
            del self._thread.lane

    def finish(self, why: str = "You quit the dashboard.") -> str:
        with self._changed:
            self.finishing = why
            self._changed.notify_all()
            self._unfreeze()
        return "The run ends after this iteration."

    def pause(self) -> str:
        with self._changed:
            if self.aborted:
                raise RalphError("The run is being aborted.")
            if self._journal.run.pause == "paused":
                return "Already paused."
            if not self._journal.run.pause:
                self._record(ev.PauseRequested())
        return "Pausing after this iteration."

    def resume(self) -> str:
        with self._changed:
            run = self._journal.run
            if run.state == "running":
                return "Already running."
            self._unfreeze()
            self._skips += run.state == "waiting" and not run.pause
            self._record(ev.Resumed())
        return "Resumed."

    def step(self) -> str:
        with self._changed:
            if self._journal.run.state not in ("paused", "waiting"):
                return self.pause()
            self._skips += 1
            self._record(ev.Resumed(step=True))
        return "Running one iteration."

    def freeze(self) -> str:
        with self._changed:
            if not self._busy:
                raise RalphError("No agent is running.")
            if self._frozen_at is None and not self.aborted:
                self._frozen_at = time.monotonic()
                for keeper in self._busy:
                    keeper.freeze()
                self._record(ev.Frozen())
        return "Frozen."

    def thaw(self) -> str:
        with self._changed:
            self._unfreeze()
        return "Thawed."

    def change_limit(self, by: int) -> str:
        with self._changed:
            run = self._journal.run
            if not run.max_iterations and by > 0:
                raise RalphError("This run has no iteration limit.")
            limit = max(run.max_iterations + by if run.max_iterations else 0, run.builds, 1)
            self._record(ev.LimitChanged(max_iterations=limit))
        return f"The limit is now {limit}."

    @contextmanager
    def running(self, keeper: Keeper, job: Job) -> Iterator[int | None]:
        """Start a job that abort and freeze will reach. Yields its pid, or None once aborted."""
        with self._changed:
            self._wait_for(lambda: self._frozen_at is None)
            pid = None if self.aborted else keeper.start(job)
            self._busy[keeper] = getattr(self._thread, "lane", 0)
        try:
            yield pid
        finally:
            with self._changed:
                del self._busy[keeper]

    @contextmanager
    def at_rest(self) -> Iterator[None]:
        """Keeps a paused or waiting run from going on while the work tree is changed."""
        with self._changed:
            run = self._journal.run
            if run.open_iterations or run.state not in ("paused", "waiting"):
                raise RalphError("An iteration is under way.", "Pause or abort the run first.")
            yield

    def hold(self, reason: str = "") -> None:
        """Pause until the user resumes or ends the run."""
        with self._changed:
            if not self.ending:
                self._record(ev.Paused(reason=reason))
                self._wait_for(lambda: self.ending or self._journal.run.pause != "paused")

    def wait(self, seconds: float, reason: str) -> None:
        """Count down, unless the user skips it. A pause holds the run here in its place."""
        until = elapsed() + seconds
        with self._changed:
            skips, paused_before = self._skips, self._journal.run.pause
            self._waiting += 1
            self._record(ev.WaitStarted(until=time.time() + seconds, reason=reason))
            while (left := until - elapsed()) > 0 and not self.ending and skips == self._skips:
                if self._journal.run.pause and not paused_before:
                    self.hold()
                    break
                self._changed.wait(min(left, _WAKE_SECONDS))  # This timer stands still in sleep.
                self._journal.mind_clock()
            self._waiting -= 1
            if not self._waiting:
                self._record(ev.WaitEnded())

    def _unfreeze(self) -> None:
        if self._frozen_at is not None:
            self._frozen_seconds += time.monotonic() - self._frozen_at
            self._frozen_at = None
            for keeper in self._busy:
                keeper.thaw()
            self._record(ev.Thawed())

    def _record(self, event: ev.Event) -> None:
        self._changed.notify_all()
        self._journal.record(event)

    def _wait_for(self, condition: Callable[[], object]) -> None:
        while not condition():
            self._changed.wait(_WAKE_SECONDS)
