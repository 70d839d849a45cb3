"""Everything that the dashboard shows, as one frozen value, and the store that holds it."""

import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from ralph_tui.agents.entries import Usage
from ralph_tui.config.setup import Setup
from ralph_tui.control.client import Activity
from ralph_tui.errors import RalphError
from ralph_tui.git.model import Commit
from ralph_tui.journal.events import TaskProgress
from ralph_tui.journal.state import Iteration, Run
from ralph_tui.journal.store import RunFolder
from ralph_tui.plans.model import Plan, Task
from ralph_tui.project.survey import ProjectFinding
from ralph_tui.rules.queries import TaskCounts, task_counts

if TYPE_CHECKING:
    from ralph_tui.process.usage import TotalUsage


class ReplayPosition(NamedTuple):
    """Which step of a past run is shown."""

    step: int
    last_step: int


class View(Struct, frozen=True, kw_only=True):
    """The state of the next run, of the latest run and of the repo."""

    # The next run
    ready: bool = True  # the ready screen is shown in place of a run
    setup: Setup | None = None  # what it would use
    findings: tuple[ProjectFinding, ...] = ()
    other_plans: tuple[str, ...] = ()  # that it could use instead
    problem: RalphError | None = None  # why no run could start
    start_error: RalphError | None = None  # why the last attempt to start one failed
    suggested_check: str | None = None  # the project's own test command, when no check is set
    last_settings: str = ""  # the flags of the latest run, as they would be typed
    starting: bool = False
    # The latest run, live or not
    run: Run = Run()
    earlier: tuple[Iteration, ...] = ()  # of the aborted runs that it goes on from
    folder: RunFolder | None = None
    watched: bool = False  # it was live while this dashboard was open
    activities: tuple[Activity, ...] = ()
    process_usage: "TotalUsage | None" = None
    own_run: int | None = None  # the number of the last run that this dashboard started
    dismissed: frozenset[str] = frozenset()  # of its warnings and notices
    aborting: bool = False
    leaving: Literal["at-end", "now"] | None = None
    replay: ReplayPosition | None = None
    followed: TaskProgress | None = None  # the lane that the output, Changes and Now are about
    # The repo
    plan: Plan | None = None  # its last good state
    plan_name: str = ""
    plan_error: str | None = None
    commits: tuple[Commit, ...] | None = None  # None until git has answered
    git_error: str | None = None
    branch: str = ""

    @property
    def active_run(self) -> Run:
        """The run; on the ready screen, only those parts of it that carry over to the next."""
        if self.ready:
            return Run(chosen=self.run.chosen, breakpoints=self.run.breakpoints)
        return self.run

    @property
    def sub_folder(self) -> str:
        """The sub-folder in which the run on the screen works, if not in the root."""
        if self.ready:
            return self.setup.folder if self.setup else ""
        return self.run.start.folder

    @property
    def live(self) -> bool:
        return self.run.state != "idle"

    @property
    def busy(self) -> bool:
        """True while a run is live or about to be."""
        return self.live or self.starting

    @property
    def advancing(self) -> bool:
        """True while the run goes on by itself: not paused, frozen or over."""
        return self.run.state in ("running", "pausing", "waiting")

    @property
    def phase(self) -> str:
        """The state in one word, which is a key of `MARKS`."""
        run = self.run
        if self.aborting and self.busy:
            return "aborting"
        if self.starting and not self.live:
            return "starting"
        if self.ready:
            return "ready"
        if run.end:
            if run.start.planning and run.end.outcome == "complete":
                return "plan ready"
            if run.end.outcome == "limit" and run.good_once:
                return "done"
            return run.end.outcome
        if run.limit_reached:
            return "limit"
        # A held lane stops no other, so with lanes the pause may be the user's own.
        paused_by_alert = run.pause_reason == "stuck" or not run.start.parallel
        if run.stuck and run.state == "paused" and paused_by_alert:
            return "stuck"
        return "stepping" if run.state == "pausing" and run.stepping else run.state

    @property
    def paused_after(self) -> int | None:
        """The number of the iteration after which the run waits for the user."""
        if self.phase == "done" and self.run.good_once and not self.replay:
            return self.run.good_once.number
        if self.run.state == "paused" and self.run.iterations:
            return self.run.last_number
        return None

    @property
    def in_lanes(self) -> bool:
        return bool(self.active_run.start.parallel)

    @property
    def gated(self) -> bool:
        """True for a run that takes one task at a time through the review gate."""
        return self.active_run.start.review is not None and not self.in_lanes

    @property
    def modes(self) -> frozenset[str]:
        """Which of "gate" and "lanes" apply to the run on the screen. Lanes use the gate."""
        options = self.setup.options if self.ready and self.setup else self.active_run.start
        if options.parallel:
            return frozenset({"gate", "lanes"})
        return frozenset({"gate"} if options.review is not None else ())

    @property
    def task_counts(self) -> TaskCounts:
        if self.plan is None:
            return TaskCounts(0, 0)
        return task_counts(self.active_run, self.plan)

    @property
    def waiting_tasks(self) -> int:
        """How many tasks are open and not set aside."""
        if self.plan is None:
            return 0
        return len(self.plan.waiting)

    def task(self, key: str) -> Task | None:
        if self.plan is None:
            return None
        return next((task for task in self.plan.tasks if task.key == key), None)

    def activity_of(self, iteration: Iteration) -> Activity | None:
        return next((live for live in self.activities if live.number == iteration.number), None)

    def usage_of(self, iteration: Iteration) -> Usage:
        """What an iteration has spent, so far if it is still open."""
        activity = self.activity_of(iteration)
        return iteration.usage_with(activity.usage if activity else None)

    def differs_only_in_output(self, other: "View") -> bool:
        """True if nothing has happened between the two but that agents or checks printed more."""
        return replace(self, activities=other.activities) == other


class ViewStore:
    """Holds the current view. Any thread may update it, and the app is told of each change."""

    def __init__(self) -> None:
        self.view = View()
        self.crash: Exception | None = None  # a bug in a background thread, for the app to raise
        # The app sets these. They are called on any thread.
        self.on_change: Callable[[], object] = lambda: None
        self.on_reply: Callable[[str], object] = lambda text: None
        self.on_error: Callable[[RalphError], object] = lambda error: None
        self._lock = threading.Lock()
        self._change_pending = False

    def update(self, **changes: Any) -> None:
        with self._lock:
            self.view = replace(self.view, **changes)
            already_told, self._change_pending = self._change_pending, True
        if not already_told:
            self.on_change()

    def take(self) -> View:
        """The current view. All updates between two calls of this cause one `on_change`."""
        with self._lock:
            self._change_pending = False
            return self.view

    def report_crash(self, error: Exception) -> None:
        self.crash = error
        self.update()
