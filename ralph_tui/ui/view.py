"""Everything that the dashboard shows, as one frozen value that goes down to each pane."""

from typing import Literal

from msgspec import Struct

from ralph_tui.control.client import Activity
from ralph_tui.errors import RalphError
from ralph_tui.git.model import Commit
from ralph_tui.journal.events import TaskProgress
from ralph_tui.journal.state import Run
from ralph_tui.journal.store import RunFolder
from ralph_tui.plans.model import Plan
from ralph_tui.project.discover import Found
from ralph_tui.rules.queries import task_counts


class Load(Struct, frozen=True):
    """What the agents and all that they started are using."""

    processes: int
    cpu_percent: float
    rss_bytes: int


class View(Struct, frozen=True, kw_only=True):
    # The next run
    ready: bool = True  # the ready screen is up, in place of a run
    found: Found | None = None
    problem: RalphError | None = None  # why no run could start
    start_error: RalphError | None = None  # why the last attempt failed all the same
    suggested_check: str = ""  # the project's own, when none is set
    starting: bool = False
    # The latest run, live or not
    run: Run = Run()
    folder: RunFolder | None = None
    watched: bool = False  # it ran while this dashboard was open
    activities: tuple[Activity, ...] = ()
    load: Load | None = None
    own_run: int = 0  # the last that this dashboard started, with its own flags
    aborting: bool = False
    leaving: Literal["", "at-end", "now"] = ""
    replay: str = ""  # where in a past run this is, shown in place of the phase
    followed: TaskProgress | None = None  # the lane that the output, Changes and Now are about
    # The disk
    plan: Plan | None = None  # its last good state
    plan_name: str = ""
    plan_error: str = ""
    commits: tuple[Commit, ...] | None = None  # None until git has answered
    git_error: str = ""
    branch: str = ""

    @property
    def active_run(self) -> Run:
        """The run; on the ready screen, only those parts of it that carry over to the next."""
        if self.ready:
            return Run(chosen=self.run.chosen, breakpoints=self.run.breakpoints)
        return self.run

    @property
    def live(self) -> bool:
        return self.run.state != "idle"

    @property
    def busy(self) -> bool:
        return self.live or self.starting

    @property
    def phase(self) -> str:
        """The one word for where things stand: a key of `MARKS`."""
        if self.aborting and self.busy:
            return "aborting"
        if self.starting and not self.live:
            return "starting"
        if self.ready:
            return "ready"
        if self.run.end:
            planned = self.run.start.planning and self.run.end.outcome == "complete"
            return "plan ready" if planned else self.run.end.outcome
        # A held lane stops no other, so a pause beside it may be the user's own.
        stopped = self.run.pause_reason == "stuck" or not self.run.start.parallel
        stuck = self.run.stuck and self.run.state == "paused" and stopped
        return "stuck" if stuck else self.run.state

    @property
    def reviewing(self) -> int:
        """The iteration after which the run is paused; else 0."""
        run = self.run
        return run.last_number if run.state == "paused" and run.iterations else 0

    @property
    def gated(self) -> bool:
        return self.run.start.review is not None and not self.ready and not self.in_lanes

    @property
    def in_lanes(self) -> bool:
        return bool(self.run.start.parallel) and not self.ready

    @property
    def done_tasks(self) -> int:
        """A tick on a task's own branch counts once it is merged."""
        return task_counts(self.active_run, self.plan).done if self.plan else 0

    @property
    def open_tasks(self) -> int:
        return len(self.plan.waiting) if self.plan else 0
