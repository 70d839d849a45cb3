"""The loop itself. It asks `rules/schedule.py` what to do next, and has a mode do it."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from queue import Empty, SimpleQueue

from ralph_tui.config.options import Options
from ralph_tui.engine.iteration import IterationRunner
from ralph_tui.engine.notify import notify
from ralph_tui.engine.recovery import ended_as_found
from ralph_tui.engine.retry import prepare_retry, undo_in
from ralph_tui.engine.settings import LiveSettings
from ralph_tui.errors import RalphError
from ralph_tui.git.filters import without_filters
from ralph_tui.git.interrupt import GitInterrupted
from ralph_tui.git.repo import Repo
from ralph_tui.journal.events import (
    Alert,
    AlertRaised,
    BreakpointSet,
    IterationEnded,
    PauseRequested,
)
from ralph_tui.journal.state import Run
from ralph_tui.rules.ending import End
from ralph_tui.rules.escalation import escalation_of
from ralph_tui.rules.retry import branch_of
from ralph_tui.rules.schedule import (
    Backlog,
    Busy,
    Conditions,
    Escalate,
    Pause,
    RaiseAlert,
    Skip,
    Start,
    Wait,
    Work,
    next_step,
    pause_after_is_due,
)
from ralph_tui.rules.skipping import StuckTask, unraised_alerts
from ralph_tui.rules.tracker import during_outage
from ralph_tui.threads import BackgroundTasks, in_background

_POLL_SECONDS = 0.25  # how soon a resume or a decision is acted on while lanes are at work


class Mode:
    """Says which work there is, and does one step of it. It knows nothing of pauses or limits.

    The function that `start` returns runs on a thread of its own; the rest, on the scheduler's.
    """

    def __init__(self, runner: IterationRunner) -> None:
        self.runner = runner  # for the user's work tree
        self.journal = runner.journal
        self.worktree = runner.worktree

    def prepare(self) -> None:
        """Whatever comes before the first step."""

    def backlog(self, busy: Sequence[Work]) -> Backlog:
        """What could be done now, beside the work that is busy."""
        raise NotImplementedError

    def start(self, work: Work) -> Callable[[], object]:
        """Claims the work, and returns the function that does it."""
        raise NotImplementedError

    def skip(self, stuck: StuckTask) -> None:
        """Sets aside a task that the backlog listed as stuck."""

    def take_up_again(self, stuck: StuckTask) -> None:
        """A task that the backlog listed as stuck has been escalated."""

    def retry_stuck(self) -> None:
        """The user has resumed a stuck run without deciding on any task."""

    def hold_lane(self, lane: int, why: str) -> None:
        """The lane was aborted while its git waited, so its stage has stopped halfway."""

    def close(self, end: End | None) -> None:
        """Tidies up. `end` is None after an error."""


class Scheduler:
    def __init__(self, mode: Mode, settings: LiveSettings, is_watched: Callable[[], bool]) -> None:
        self._announced: tuple[Alert, ...] = ()  # the stuck alerts that the user was notified of
        self._announced_limit: str | None = (
            None  # the reason of the last one that they were notified of
        )
        self._settings = settings
        self._is_watched = is_watched
        self._mode = mode
        self._journal = mode.journal
        self._controls = mode.runner.jobs.controls
        self._notifications = BackgroundTasks()
        self._busy: dict[int, Busy] = {}  # by lane
        self._finished: SimpleQueue[tuple[int, Exception | None]] = SimpleQueue()
        self._just_resumed = True
        self._delayed_lanes: set[int] = set()
        self._paused_after = False

    @property
    def _options(self) -> Options:
        return self._mode.worktree.setup.options

    def run(self) -> End:
        end = None
        try:
            self._mode.prepare()
            while end is None:
                end = self._take_step()
            return end
        finally:
            self._stop_busy_work()
            self._mode.close(end)

    def has_announced(self, stuck: tuple[Alert, ...], reason: str) -> bool:
        """Whether the user was notified, at a pause, of what the run has now ended on."""
        return stuck == self._announced if stuck else reason == self._announced_limit

    def wait_for_notifications(self) -> None:
        self._notifications.wait()

    def _take_step(self) -> End | None:
        seen = self._wake_key()
        if 0 not in self._busy and not self._controls.aborted:
            self._mode.worktree.follow_settings(self._settings.latest)
            self._prepare_retries()
        if len(self._busy) >= max(1, self._options.parallel):
            self._wait_for_change(seen)
            return None
        backlog = Backlog()
        if not self._controls.aborted:
            backlog = self._mode.backlog([busy.work for busy in self._busy.values()])
            feed = self._mode.worktree.feed
            if feed and feed.outage and not self._options.closes_on_merge:
                backlog = during_outage(self._journal.run, backlog, feed.outage)
        conditions = self._conditions()
        match next_step(self._journal.run, self._options, backlog, conditions):
            case Start(work):
                self._delayed_lanes.discard(work.lane)
                self._occupy_lane(work, self._mode.start(work))
            case Wait(before=Work() as work, seconds=seconds):
                self._delayed_lanes.add(work.lane)
                self._occupy_lane(work, partial(self._delay, work.lane, seconds))
            case Wait():
                self._wait_for_change(seen)
            case Escalate(stuck):
                self._journal.record(escalation_of(self._journal.run, self._options, stuck))
                self._mode.take_up_again(stuck)
            case Skip(stuck):
                self._mode.skip(stuck)
            case RaiseAlert(alert):
                self._raise_after_last_iteration(alert)
            case Pause() as pause:
                self._paused_after |= pause_after_is_due(
                    self._journal.run, self._options, conditions
                )
                self._pause(pause, backlog)
            case End() as end:
                if end.outcome == "stuck":
                    self._raise_alerts(backlog)
                return end
        return None

    def _conditions(self) -> Conditions:
        return Conditions(
            now=self._journal.sync_clock(),
            busy=tuple(self._busy.values()),
            aborted=self._controls.aborted,
            finishing=self._controls.finishing,
            just_resumed=self._just_resumed,
            delayed_lanes=frozenset(self._delayed_lanes),
            paused_after=self._paused_after,
            watched=self._is_watched(),
        )

    def _prepare_retries(self) -> None:
        """Those in the user's work tree. The gate prepares one on a task's own branch."""
        jobs, run = self._mode.runner.jobs, self._journal.run
        busy_tasks = [busy.work.task for busy in self._busy.values()]
        for retry in run.retries:
            if retry.prepared or branch_of(run, retry.task) or retry.task in busy_tasks:
                continue
            if not prepare_retry(jobs, retry, partial(undo_in, jobs)):
                self._just_resumed = False

    def _occupy_lane(self, work: Work, do: Callable[[], object]) -> None:
        def do_and_report() -> None:
            try:
                self._do_in_lane(work.lane, do)
            except Exception as error:
                self._finished.put((work.lane, error))
            else:
                cancel.at_work = False
                self._finished.put((work.lane, None))

        cancel = self._controls.token(work.lane)
        cancel.at_work = True
        self._busy[work.lane] = Busy(work, after=self._journal.run.last_number)
        in_background(do_and_report)

    def _do_in_lane(self, lane: int, do: Callable[[], object]) -> None:
        cancel = self._controls.token(lane)
        with cancel.git.on_this_thread():
            try:
                do()
            except GitInterrupted:
                if self._controls.aborted or not cancel.aborted:
                    raise
                self._end_open_iteration(lane, cancel.aborted)
                self._mode.hold_lane(lane, cancel.aborted)

    def _end_open_iteration(self, lane: int, why: str) -> None:
        run, home = self._journal.run, self._mode.worktree.repo
        for iteration in run.open_iterations:
            if iteration.start.lane != lane:
                continue
            ended = IterationEnded(number=iteration.number, verdict="aborted", why=why)
            with suppress(RalphError, GitInterrupted):
                repo = Repo.open(Path(iteration.start.directory))
                with without_filters(repo):
                    ended = ended_as_found(run, iteration, repo, home, why)
            self._journal.record(ended)

    def _delay(self, lane: int, seconds: float) -> None:
        with self._mode.worktree.open_to_others():
            self._controls.count_down(
                self._controls.token(lane), seconds, "delay between iterations"
            )

    def _wait_for_change(self, seen: object) -> None:
        """Until some work finishes, or something happens that may let more start."""
        self._just_resumed &= all(busy.work.preparatory for busy in self._busy.values())
        while self._wake_key() == seen:
            try:
                lane, error = self._finished.get(timeout=_POLL_SECONDS)
            except Empty:
                continue
            del self._busy[lane]
            if error:
                raise error
            return

    def _wake_key(self) -> object:
        run = self._journal.run
        return run.pause, run.wait, run.decisions, run.edited, run.retries, self._settings.latest

    def _pause(self, pause: Pause, backlog: Backlog) -> None:
        if pause.breakpoint:
            self._journal.record(BreakpointSet(task=pause.breakpoint, on=False))
        if self._busy:
            self._journal.record(PauseRequested(reason=pause.reason))
            self._just_resumed = False
            return
        with self._mode.worktree.left_to_the_user(self._journal.folder):
            if pause.stuck:
                self._pause_as_stuck(backlog)
            elif pause.limit:
                self._pause_at_limit(pause)
            else:
                self._controls.stay_paused(self._mode.runner.cancel, pause.reason)
        self._just_resumed = True

    def _pause_at_limit(self, pause: Pause) -> None:
        """A dashboard may be open with nobody before it, so the user is notified as at an end."""
        if pause.reason != self._announced_limit:
            self._announced_limit = pause.reason
            self._notifications.start(self._notify, self._journal.run, "limit", pause.reason)
        self._controls.stay_at_limit(pause.limit, pause.reason, self._is_watched)

    def _pause_as_stuck(self, backlog: Backlog) -> None:
        stuck_tasks = {stuck.task for stuck in backlog.stuck}

        def has_decided() -> bool:
            return any(decided.task in stuck_tasks for decided in self._journal.run.decisions)

        self._raise_alerts(backlog)
        run = self._journal.run
        if run.stuck:  # A decision may have cleared them just now.
            self._announced = run.stuck
            self._notifications.start(self._notify, run, "stuck", run.stuck[0].evidence)
        self._controls.stay_paused(self._mode.runner.cancel, "stuck", unless=has_decided)
        if not self._controls.ending and not has_decided():
            self._mode.retry_stuck()

    def _raise_alerts(self, backlog: Backlog) -> None:
        alerts = unraised_alerts(self._journal.run, backlog.stuck)
        self._journal.record(*(AlertRaised(number=0, alert=alert) for alert in alerts))

    def _raise_after_last_iteration(self, alert: Alert) -> None:
        """It goes with that iteration, unless it would take the place of one of its own."""
        run = self._journal.run
        last = run.iteration(run.last_number)
        has_room = last and all(old.kind != alert.kind for old in last.alerts)
        self._journal.record(AlertRaised(number=run.last_number if has_room else 0, alert=alert))

    def _notify(self, run: Run, event: str, reason: str) -> None:
        setup, folder = self._mode.worktree.setup, self._journal.folder
        self._journal.notice(notify(setup, folder, run, event, reason, self._is_aborted))

    def _is_aborted(self) -> bool:
        return bool(self._controls.aborted)

    def _stop_busy_work(self) -> None:
        """Only an error leaves any, or an abort that had to end a git command."""
        if self._busy:
            self._controls.abort("The engine failed.")
        while self._busy:
            lane, _ = self._finished.get()
            del self._busy[lane]
