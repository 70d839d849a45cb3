"""A work tree in which iterations run: its keeper, its snapshots and its plan."""

from pathlib import Path

from msgspec import Struct

from ralph_tui.loop.keeper import Keeper
from ralph_tui.plans.model import Plan, PlanError
from ralph_tui.plans.read import read_plan
from ralph_tui.plans.track import follow_keys
from ralph_tui.repo.git import Repo
from ralph_tui.repo.model import Snapshot
from ralph_tui.repo.snapshot import Snapshotter
from ralph_tui.rules.bookkeeping import work_test
from ralph_tui.rules.ending import Standing
from ralph_tui.setup.model import Setup


class Look(Struct, frozen=True):
    """The work tree at one moment."""

    snapshot: Snapshot
    standing: Standing
    last_good_plan: Plan | None


class Workspace:
    def __init__(self, setup: Setup, repo: Repo, keeper: Keeper, lane: int = 0) -> None:
        self.repo = repo
        self.keeper = keeper
        self.lane = lane
        self._plan: Plan | None = None
        self._excused: frozenset[str] = frozenset()
        self._look: Look | None = None
        self.use(setup)

    def use(self, setup: Setup) -> None:
        self.setup = setup
        own: list[Path] = [path for path in (setup.plan, setup.prompt_file) if path]
        self.is_work = work_test(map(setup.relative, own), setup.options.bookkeeping)
        self._snapshotter = Snapshotter(self.repo, own)
        self.forget()

    def look(self) -> Look:
        """As it is now. The last look serves again until `forget`."""
        return self._look or self._take_look(by_user=True)

    def look_after_agent(self) -> Look:
        return self._take_look(by_user=False)

    def forget(self) -> None:
        """Time has passed in which the user may have changed things."""
        self._look = None

    def _take_look(self, *, by_user: bool) -> Look:
        standing = self._read_plan(by_user)
        self._look = Look(self._snapshotter.take(), standing, self._plan)
        return self._look

    def _read_plan(self, by_user: bool) -> Standing:
        if self.setup.plan is None:
            return Standing(expected=False, plan=None)
        try:
            plan = read_plan(self.setup.plan)
        except PlanError as error:
            return Standing(expected=True, plan=None, error=error.cause)
        known = self._plan
        plan = follow_keys(known, plan) if known else plan
        if by_user:
            self._excused |= _set_aside(plan) - (_set_aside(known) if known else frozenset())
        if plan.tasks:
            self._plan = plan
        return Standing(expected=True, plan=plan, excused=self._excused)


def _set_aside(plan: Plan) -> frozenset[str]:
    return frozenset(task.key for task in plan.tasks if task.aside)
