"""Pause, freeze and abort. Commands arrive on any thread, and the loop waits here."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from ralph_tui.errors import RalphError
from ralph_tui.git.interrupt import GitCommands
from ralph_tui.journal import events as ev
from ralph_tui.journal.journal import Journal
from ralph_tui.journal.state import Iteration
from ralph_tui.process.keeper_client import Job, Keeper
from ralph_tui.process.survivors import Survivor, identify, still_running
from ralph_tui.process.system import elapsed

# Signal handlers run only on the main thread, and a signal does not always wake it.
_WAKE_SECONDS = 1
_POLL_SECONDS = 0.02
_LANE_SETTLE_SECONDS = 3  # After that, an aborted lane with no process is waiting for another.
_LANE_ABORT_SECONDS = 20

ABORTED_BY_USER = "You aborted it."


class CancelToken:
    """Tells the work in one lane, or in the user's work tree, whether it has to stop."""

    def __init__(self, controls: "Controls") -> None:
        self.git = GitCommands(controls.git)
        self.survivors: list[Survivor] = []  # of its jobs
        self._controls = controls
        self._reason: str | None = None
        self.iteration_stopped: str | None = None  # why; it holds until that iteration has ended
        self.takes_notes = False  # its job, if it has one, is an agent
        self.at_work = False

    def cancel(self, reason: str) -> None:
        self._reason = reason
        self.git.interrupt()

    @property
    def aborted(self) -> str | None:
        """Why the run, only this lane or only its iteration was aborted."""
        return self._controls.aborted or self._reason or self.iteration_stopped

    @property
    def ending(self) -> str | None:
        """Why no further agent is to be started here."""
        return self.aborted or self._controls.finishing


class Controls:
    def __init__(self, journal: Journal, git: GitCommands) -> None:
        self.git = git
        self.aborted: str | None = None  # the reason
        self.finishing: str | None = None  # why the run is to end after this iteration
        self._journal = journal
        self._changed = threading.Condition()
        self._tokens: dict[int, CancelToken] = {}  # by lane
        self._busy: dict[Keeper, CancelToken] = {}
        self._services: list[Keeper] = []
        self._survivors: list[Survivor] = []
        self._waits_under_way = 0
        self._waits_cut_short = 0
        self._wait_is_announced = False
        self._frozen_at: float | None = None
        self._frozen_seconds = 0.0

    @property
    def ending(self) -> str | None:
        return self.aborted or self.finishing

    def clock(self) -> float:
        """Seconds that do not advance while the run is frozen or the machine sleeps."""
        with self._changed:
            return (self._frozen_at or time.monotonic()) - self._frozen_seconds

    def keeper_pids(self) -> list[int]:
        with self._changed:
            return [keeper.pid for keeper in self._busy]

    def token(self, lane: int) -> CancelToken:
        with self._changed:
            return self._tokens.setdefault(lane, CancelToken(self))

    def release_lane(self, lane: int) -> None:
        """The lane's next task gets a new token."""
        with self._changed:
            self._tokens.pop(lane, None)

    def add_service(self, keeper: Keeper) -> None:
        """An abort stops this keeper's job too. Of the freezes, only that of Ctrl+Z reaches it."""
        with self._changed:
            self._services.append(keeper)

    def survivors(self) -> list[Survivor]:
        """What the run has tried to end, and is still alive."""
        of_services = [survivor for keeper in self._services for survivor in keeper.survivors]
        return _alive([*self._survivors, *of_services, *self.git.survivors])

    def abort(self, why: str = ABORTED_BY_USER) -> None:
        """Begins the abort. It is done when the run has ended."""
        self.aborted = self.aborted or why
        self.git.interrupt()  # Before the lock: an undo holds that while its git runs.
        with self._changed:
            for keeper in (*self._busy, *self._services):
                keeper.stop()
            self._changed.notify_all()
            self._unfreeze()

    def abort_lane(self, lane: int) -> str:
        """Returns once nothing runs in the lane."""
        with self._changed:
            task = self._task_in(lane)
            if task is None:
                raise RalphError(f"No task is under way in lane {lane}.")
            token = self.token(lane)
            git_survivors_before = len(self.git.survivors)
            token.cancel("You aborted its lane.")
            self._stop_job_of(token)
        self._await_lane(task, token)
        if survivors := _alive([*token.survivors, *self.git.survivors[git_survivors_before:]]):
            raise RalphError(f"Lane {lane} was not fully stopped. {still_running(survivors)}")
        if any(old.task == task.task and old.settled for old in self._journal.run.task_progress):
            return f"Lane {lane} finished its task first."
        return f"Aborted lane {lane}. Its branch is kept."

    def stop_iteration(self, number: int, why: str) -> None:
        """Begins to abort one iteration, if it is still open. The run goes on."""
        with self._changed:
            iteration = self._journal.run.iteration(number)
            if iteration and iteration.end is None:
                token = self.token(iteration.start.lane)
                token.iteration_stopped = why
                self._stop_job_of(token)
                self._unfreeze()

    def iteration_has_ended(self, cancel: CancelToken) -> None:
        with self._changed:
            cancel.iteration_stopped = None

    @contextmanager
    def taking_notes(self, cancel: CancelToken) -> Iterator[None]:
        cancel.takes_notes = True
        try:
            yield
        finally:
            with self._changed:
                cancel.takes_notes = False

    def tell(self, iteration: Iteration, text: str) -> bool:
        """Interrupts its agent, which then gets the note. False if it has no agent any more."""
        with self._changed:
            token = self.token(iteration.start.lane)
            still_open = [each.number for each in self._journal.run.open_iterations]
            if token.aborted or not token.takes_notes or iteration.number not in still_open:
                return False
            self._record(ev.NoteSent(number=iteration.number, text=text))
            self._stop_job_of(token)
            self._unfreeze()
        return True

    def wait_at_most(self, seconds: float, condition: Callable[[], object]) -> bool:
        """For a command that answers once the loop has acted on it."""
        deadline = time.monotonic() + seconds
        with self._changed:
            while not (condition() or self.aborted) and time.monotonic() < deadline:
                self._changed.wait(_POLL_SECONDS)
        return bool(condition())

    def _stop_job_of(self, token: CancelToken) -> None:
        for keeper, its_token in self._busy.items():
            if its_token is token:
                keeper.stop()
        self._changed.notify_all()

    def _task_in(self, lane: int) -> ev.TaskProgress | None:
        for task in self._journal.run.task_progress:
            if task.lane == lane and not task.settled and task.stage != "held":
                return task
        return None

    def _await_lane(self, aborted: ev.TaskProgress, token: CancelToken) -> None:
        """Until its task is held; or is sure to be, once the lane gets its turn again."""
        began = time.monotonic()
        with self._changed:
            while (task := self._task_in(aborted.lane)) and task.task == aborted.task:
                waited = time.monotonic() - began
                is_quiet = token not in self._busy.values() and not token.git.pids
                is_halted = self._journal.run.state in ("paused", "idle")
                if is_quiet and (is_halted or waited > _LANE_SETTLE_SECONDS):
                    return
                if waited > _LANE_ABORT_SECONDS:
                    left = still_running(identify(token.git.pids)) if token.git.pids else ""
                    raise RalphError(f"Lane {aborted.lane} has not stopped yet. {left}".strip())
                self._changed.wait(_POLL_SECONDS)

    def finish(self, why: str = "You quit the dashboard.") -> str:
        with self._changed:
            self.finishing = why
            self._changed.notify_all()
            self._unfreeze()
        return "The run ends after this iteration."

    def pause(self, reason: str = "") -> str:
        with self._changed:
            if self.aborted:
                raise RalphError("The run is being aborted.")
            if self._journal.run.pause == "paused":
                return "Already paused."
            if reason or not self._journal.run.pause:
                self._record(ev.PauseRequested(reason=reason))
        return "Pausing after this iteration."

    def resume(self) -> str:
        with self._changed:
            run = self._journal.run
            if run.state == "running":
                return "Already running."
            self._unfreeze()
            if run.state == "waiting" and not run.pause:
                self._waits_cut_short += 1
            self._record(ev.Resumed())
        return "Resumed."

    def step(self) -> str:
        with self._changed:
            if self._journal.run.state not in ("paused", "waiting"):
                return self.pause()
            self._waits_cut_short += 1
            self._record(ev.Resumed(step=True))
        return "Running one iteration."

    def wake_for_retry(self) -> None:
        """A run that the user has paused takes one step. A stuck one goes on."""
        with self._changed:
            run = self._journal.run
            if run.wait and not run.open_iterations:  # It is the delay between iterations.
                self._waits_cut_short += 1
                self._changed.notify_all()
            if run.pause == "paused":
                self._record(ev.Resumed(step=not (run.stuck or run.decisions or run.limit_reached)))

    def freeze(self) -> str:
        with self._changed:
            if not self._busy:
                raise RalphError("No agent is running.")
            self._freeze()
        return "Frozen."

    @contextmanager
    def suspended(self) -> Iterator[None]:
        """Freezes the jobs and the services too, for as long as the engine itself is stopped."""
        with self._changed:
            was_frozen = self._frozen_at is not None
            services = [] if self.aborted else list(self._services)
            for keeper in services:
                keeper.freeze()
            if not self._journal.run.end:
                with suppress(OSError):  # The loop meets the same full disk, and says so.
                    self._freeze()
            yield  # With the lock held, so that no job starts and no other thaw comes between.
            for keeper in services:
                keeper.thaw()
            if not was_frozen:
                with suppress(OSError):
                    self._unfreeze()

    def thaw(self) -> str:
        with self._changed:
            self._unfreeze()
        return "Thawed."

    @contextmanager
    def running(self, keeper: Keeper, job: Job, cancel: CancelToken) -> Iterator[int | None]:
        """Start a job that abort and freeze will reach. Yields its pid, or None once aborted."""
        with self._changed:
            self._wait_until(lambda: self._frozen_at is None or cancel.aborted)
            pid = None if cancel.aborted else keeper.start(job)
            self._busy[keeper] = cancel
        try:
            yield pid
        finally:
            with self._changed:
                del self._busy[keeper]
                survivors, keeper.survivors = keeper.survivors, []
                cancel.survivors += survivors
                self._survivors += survivors
            if survivors:
                self._journal.notice(f"A command has left processes. {still_running(survivors)}")

    @contextmanager
    def kept_paused(self) -> Iterator[None]:
        """Keeps a paused or waiting run from going on while the work tree is changed."""
        with self._changed:
            run = self._journal.run
            if run.open_iterations or run.state not in ("paused", "waiting"):
                raise RalphError("An iteration is under way.", "Pause or abort the run first.")
            yield

    def stay_paused(
        self, cancel: CancelToken, reason: str = "", unless: Callable[[], bool] = lambda: False
    ) -> None:
        """Blocks until the user resumes or ends the run."""
        with self._changed:
            if cancel.ending or unless():
                return
            self._record(ev.Paused(reason=reason))
            self._wait_until(lambda: cancel.ending or self._journal.run.pause != "paused")

    def count_down(self, cancel: CancelToken, seconds: float, reason: str) -> None:
        """Blocks for that long, unless the user cuts it short. A pause takes the wait's place."""
        until = elapsed() + seconds
        with self._changed:
            cut_short_before = self._waits_cut_short
            pause_was_pending = bool(self._journal.run.pause)
            self._waits_under_way += 1
            self._record(ev.WaitStarted(until=time.time() + seconds, reason=reason))
            while not cancel.ending and self._waits_cut_short == cut_short_before:
                left = until - elapsed()
                if left <= 0:
                    break
                if self._journal.run.pause and not pause_was_pending:
                    self.stay_paused(cancel)
                    break
                self._changed.wait(min(left, _WAKE_SECONDS))  # This timer stops in sleep.
                self._journal.sync_clock()
            self._waits_under_way -= 1
            if not self._waits_under_way:
                self._wait_is_announced = False
                self._record(ev.WaitEnded())

    def is_first_to_announce_wait(self) -> bool:
        """Lanes that wait at the same time send one notification between them."""
        with self._changed:
            was_announced, self._wait_is_announced = self._wait_is_announced, True
            return not was_announced

    def stay_at_limit(self, limit: str, reason: str, is_watched: Callable[[], bool]) -> None:
        """Blocks until the user raises the limit, ends the run or leaves."""
        with self._changed:
            self._record(ev.Paused(reason=reason, limit=limit))
            self._wait_until(
                lambda: self.ending or self._journal.run.pause != "paused" or not is_watched()
            )

    def _freeze(self) -> None:
        if self._frozen_at is None and not self.aborted:
            self._frozen_at = time.monotonic()
            for keeper in self._busy:
                keeper.freeze()
            self._record(ev.Frozen())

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

    def _wait_until(self, condition: Callable[[], object]) -> None:
        while not condition():
            self._changed.wait(_WAKE_SECONDS)


def _alive(survivors: list[Survivor]) -> list[Survivor]:
    return [survivor for survivor in dict.fromkeys(survivors) if survivor.is_alive]
