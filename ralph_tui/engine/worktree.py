"""A work tree in which iterations run: its keeper, its snapshots and its plan."""

import os
import threading
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from ralph_tui.agents.base import Agent, Needs
from ralph_tui.config.bookkeeping import work_test
from ralph_tui.config.setup import Setup
from ralph_tui.git.diff import read_files
from ralph_tui.git.model import Snapshot
from ralph_tui.git.push_guard import no_push_env
from ralph_tui.git.repo import Repo, own_environment
from ralph_tui.git.snapshot import Snapshotter
from ralph_tui.git.submodules import submodule_states
from ralph_tui.git.text_merge import apply_edit
from ralph_tui.journal.events import CheckResult, UserEdited
from ralph_tui.plans.compare import follow_keys
from ralph_tui.plans.model import Plan, PlanError
from ralph_tui.plans.read import parse_plan, read_plan
from ralph_tui.process.keeper_client import Job, Keeper
from ralph_tui.rules.ending import PlanStatus

if TYPE_CHECKING:
    from ralph_tui.engine.sandbox.sandbox import Sandbox


class WorktreeState(Struct, frozen=True):
    """The work tree at one moment."""

    snapshot: Snapshot
    standing: PlanStatus
    last_good_plan: Plan | None
    submodules: dict[str, str] = {}


class Worktree:
    def __init__(self, setup: Setup, repo: Repo, keeper: Keeper, lane: int = 0) -> None:
        self.repo = repo
        self.keeper = keeper
        self.lane = lane
        self.editing = threading.RLock()  # keeps a user's edit wholly before or after a look
        self.checks: tuple[CheckResult, ...] = ()  # the latest results here
        self.checked_tree = ""  # the tree as they left it
        self._plan: Plan | None = None
        self._excused: frozenset[str] = frozenset()
        self._look: WorktreeState | None = None
        self.use(setup)

    def use(self, setup: Setup) -> None:
        self.setup = setup
        own: list[Path] = [path for path in (setup.plan, setup.prompt_file) if path]
        self.is_work = work_test(map(setup.relative, own), setup.options.bookkeeping)
        self._snapshotter = Snapshotter(self.repo, own)
        self.forget()

    def close(self) -> None:
        self.keeper.close()
        if sandbox := self.__dict__.pop("sandbox", None):  # Only one that was used.
            sandbox.close()

    def look(self) -> WorktreeState:
        """As it is now. The last look serves again until `forget`."""
        return self._look or self._take_look(by_user=True)

    def plan_now(self) -> Plan | None:
        """With no snapshot, for a work tree in which no agent runs."""
        with self.editing:
            return self._read_plan(by_user=True).plan

    def look_after_agent(self) -> WorktreeState:
        return self._take_look(by_user=False)

    def forget(self) -> None:
        """Time has passed in which the user may have changed things."""
        self._look = None

    def with_edits(self, look: WorktreeState, edits: Sequence[UserEdited]) -> WorktreeState:
        """An earlier look, as it would be had the user made these edits before it."""
        if not (inside := [edit for edit in edits if not os.path.isabs(edit.path)]):
            return look
        tree = look.snapshot.tree
        for edit in inside:
            tree = apply_edit(self.repo, tree, edit.path, edit.old_blob, edit.new_blob)
        standing, plan = look.standing, self.setup.plan
        if plan and any((self.repo.root / edit.path).is_relative_to(plan) for edit in inside):
            with suppress(PlanError):
                files = read_files(self.repo, tree, self.setup.relative(plan))
                standing = self._follow(parse_plan(plan, files), by_user=True)
        return WorktreeState(
            replace(look.snapshot, tree=tree), standing, self._plan, look.submodules
        )

    @property
    def left_out(self) -> tuple[str, ...]:
        return self._snapshotter.left_out

    def environment(self, *, for_agent: bool = False) -> dict[str, str]:
        guard = self._push_guard if for_agent and not self.setup.options.allow_push else {}
        lane = {"RALPH_LANE": str(self.lane)} if self.lane else {}
        return {**own_environment(), "PWD": str(self.repo.root), **lane, **guard}

    def confine(
        self, job: Job, notice: Callable[[str], object], agent: Agent | None = None, *reads: Path
    ) -> AbstractContextManager[Job]:
        """The job as it is to be run. Leave only once it has ended."""
        if not self.setup.options.sandbox:
            return nullcontext(job)
        return self.sandbox.confine(job, notice, agent.needs if agent else Needs(), reads)

    @cached_property
    def sandbox(self) -> "Sandbox":
        from ralph_tui.engine.sandbox.sandbox import Sandbox

        return Sandbox(self.setup, self.repo)

    @cached_property
    def _push_guard(self) -> dict[str, str]:
        return no_push_env(self.repo, os.environ)

    def _take_look(self, *, by_user: bool) -> WorktreeState:
        with self.editing:
            standing = self._read_plan(by_user)
            self._look = WorktreeState(
                self._snapshotter.take(), standing, self._plan, submodule_states(self.repo)
            )
            return self._look

    def _read_plan(self, by_user: bool) -> PlanStatus:
        if self.setup.plan is None:
            return PlanStatus(expected=False, plan=None)
        try:
            return self._follow(read_plan(self.setup.plan), by_user=by_user)
        except PlanError as error:
            return PlanStatus(expected=True, plan=None, error=error.cause)

    def _follow(self, plan: Plan, *, by_user: bool) -> PlanStatus:
        known = self._plan
        plan = follow_keys(known, plan) if known else plan
        if by_user:
            self._excused |= _set_aside(plan) - (_set_aside(known) if known else frozenset())
        if plan.tasks:
            self._plan = plan
        return PlanStatus(expected=True, plan=plan, may_stay_open=self._excused)


def _set_aside(plan: Plan) -> frozenset[str]:
    return frozenset(task.key for task in plan.tasks if task.aside)
