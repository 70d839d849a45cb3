"""A work tree in which iterations run: its snapshots, its plan and its check results."""

import os
import threading
from collections.abc import Iterable, Iterator, Sequence, Set
from contextlib import contextmanager, suppress
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from ralph_tui.config.bookkeeping import work_test
from ralph_tui.config.setup import Setup
from ralph_tui.engine.plan_location import PlanLocation
from ralph_tui.engine.tracker_feed import TrackerFeed
from ralph_tui.engine.tracker_view import TrackerView
from ralph_tui.git.diff import changed_paths, read_files
from ralph_tui.git.model import Snapshot
from ralph_tui.git.repo import GitError, Repo
from ralph_tui.git.snapshot import Snapshotter
from ralph_tui.git.status import untracked_paths
from ralph_tui.git.submodules import submodule_states
from ralph_tui.git.text_merge import apply_edit_to_snapshot
from ralph_tui.git.undo import within
from ralph_tui.journal.events import CheckResult, UserEdited
from ralph_tui.journal.store import RunFolder
from ralph_tui.journal.user_files import UserFiles
from ralph_tui.plans.compare import follow_keys
from ralph_tui.plans.model import Plan, PlanError, PlanMissing
from ralph_tui.plans.read import parse_plan, read_plan
from ralph_tui.rules.ending import PlanStatus

_A_MOMENT_SECONDS = 2


class WorktreeState(Struct, frozen=True):
    """The work tree at one moment."""

    snapshot: Snapshot
    plan_status: PlanStatus
    last_good_plan: Plan | None  # the latest that could be read and had tasks
    submodules: dict[str, str] = {}

    @property
    def plan(self) -> Plan | None:
        return self.plan_status.plan


class Worktree:
    """The user's own work tree, or a lane's.

    `state` is cached. Change files only inside `changing`, and wrap whatever lets others change
    them in `open_to_others`: both drop the cache.
    """

    def __init__(
        self,
        setup: Setup,
        repo: Repo,
        user_files: UserFiles,
        plan_location: PlanLocation,
        lane: int = 0,
        feed: TrackerFeed | None = None,
    ) -> None:
        """`feed` has the tasks, if they are in a tracker."""
        self.repo = repo
        self.feed = feed
        self._tracker_view = None
        if feed:
            self._tracker_view = TrackerView(
                feed, repo, reads_commits=setup.options.closes_on_merge
            )
        self.plan_location = plan_location
        self._user_files = user_files
        self.lane = lane
        self._lock = threading.RLock()  # keeps a change wholly before or after a snapshot
        self._state: WorktreeState | None = None
        self._last_good_plan: Plan | None = None
        self._may_stay_open: frozenset[str] = frozenset()
        self._service_output: frozenset[str] = frozenset()
        self._check_results: tuple[CheckResult, ...] = ()
        self._checked_tree: str | None = None
        self._has_new_checks = False
        self._use(setup)

    @property
    def setup(self) -> Setup:
        return self._setup

    @property
    def user_files(self) -> UserFiles:
        """In a lane, the names of the files that are the user's in their own work tree."""
        return self._user_files

    @property
    def too_large(self) -> tuple[str, ...]:
        """The untracked files that the last snapshot left out."""
        return self._snapshotter.left_out

    @property
    def service_output(self) -> frozenset[str]:
        return self._service_output

    @property
    def check_results(self) -> tuple[CheckResult, ...]:
        return self._check_results

    @property
    def was_checked(self) -> bool:
        return self._checked_tree is not None

    @property
    def checks_pass(self) -> bool:
        passed = [result for result in self._check_results if result.passed]
        return len(passed) == len(self._setup.options.check)

    def state(self) -> WorktreeState:
        with self._lock:
            return self._state or self._take_state(by_user=True)

    def fresh_state(self) -> WorktreeState:
        """For the user's work tree beside lanes, where they may be working all along."""
        with self._lock:
            return self._take_state(by_user=True)

    def state_after_agent(self) -> WorktreeState:
        """Unlike the user, an agent cannot let a task stay open by marking it."""
        if self.feed:
            self.feed.refresh(0, is_judged=not self._setup.options.hands_out_tasks)
        with self._lock:
            return self._take_state(by_user=False)

    def reread_tracker(self) -> None:
        """Before an iteration, unless that was done a moment ago."""
        if self.feed:
            with self.open_to_others():
                self.feed.refresh(0 if self.feed.outage else _A_MOMENT_SECONDS)

    def plan_on_disk(self) -> Plan | None:
        """Reads the plan with no snapshot. Only for a work tree in which no agent runs."""
        with self._lock:
            return self._read_plan(by_user=True).plan

    def changed_since(self, earlier: Snapshot) -> set[str]:
        return changed_paths(self.repo, earlier.tree, self.state().snapshot.tree)

    def is_work(self, path: str) -> bool:
        is_plan = within(path, self.plan_location.paths)
        return self._is_work(path) and not is_plan and path not in self._service_output

    @contextmanager
    def changing(self) -> Iterator[None]:
        """For our own changes to files, the index or HEAD."""
        with self._lock, self.open_to_others():
            yield

    @contextmanager
    def changing_only_branch(self, branch: str) -> Iterator[None]:
        """For a switch to a branch at the same commit, which needs no new snapshot."""
        with self._lock:
            state = self._state
            with self.changing():
                yield
            if state and state.snapshot.head == self.repo.head():
                self._state = replace(state, snapshot=replace(state.snapshot, branch=branch))

    @contextmanager
    def open_to_others(self) -> Iterator[None]:
        """For a time in which a job or the user may change files."""
        try:
            yield
        finally:
            with self._lock:
                self._state = None

    @contextmanager
    def left_to_the_user(self, folder: RunFolder) -> Iterator[None]:
        """For a pause. The files that appear in it are the user's, unless they commit them."""
        before = untracked_paths(self.repo)
        with self.open_to_others():
            yield
            if self.feed:
                self.feed.refresh(0)
        with suppress(GitError, OSError):  # The run may be ending because the repo has gone.
            after = untracked_paths(self.repo)
            if after != before:
                gone = before - after
                self._set_user_files((self._user_files.paths - gone) | (after - before), folder)

    @contextmanager
    def unchanging(self) -> Iterator[None]:
        """Holds back the user's edits through us, so that a snapshot and the journal agree."""
        with self._lock:
            yield

    def adopt_plan(self, plan: Plan) -> None:
        """For a run that began with no plan."""
        with self.changing():
            self.plan_location.paths = (self._setup.relative(plan.path),)
            self._use(replace(self._setup, plan=plan.path, plan_kind=plan.kind))

    def follow_settings(self, latest: Setup) -> None:
        """Takes over what the user has changed during the run. Only between iterations."""
        setup = self._setup.with_settings_of(latest)
        if setup == self._setup:
            return
        with self.changing():
            if setup.options.check != self._setup.options.check:
                self._check_results, self._has_new_checks = (), True
            self._use(setup)

    def add_user_files(self, paths: Set[str], folder: RunFolder) -> None:
        """For files that have come to be the user's since the run in that folder began."""
        if paths:
            self._set_user_files(self._user_files.paths | paths, folder)

    def mark_as_service_output(self, paths: Iterable[str]) -> None:
        self._service_output |= frozenset(paths)

    def record_checks(self, results: Sequence[CheckResult]) -> None:
        """These results hold for the files as they are now."""
        self._check_results, self._has_new_checks = tuple(results), False
        self._checked_tree = self.state().snapshot.tree

    def inherit_checks(self, other: "Worktree") -> None:
        self._check_results = other._check_results
        self._checked_tree = other._checked_tree
        self._has_new_checks = other._has_new_checks

    def checks_are_stale(self) -> bool:
        """True if the work, or the checks themselves, have changed since they last ran."""
        if self._has_new_checks:
            return True
        if self._checked_tree is None:
            return False
        return any(map(self.is_work, self.changed_since(Snapshot(self._checked_tree))))

    def with_edits(self, state: WorktreeState, edits: Sequence[UserEdited]) -> WorktreeState:
        """An earlier state, as it would be had the user made these edits before it."""
        inside = [edit for edit in edits if not os.path.isabs(edit.path)]
        if not inside:
            return state
        snapshot = state.snapshot
        own = (self._setup.relative(Path(os.path.realpath(it))) for it in self._setup.own_files)
        always = [*own, *self.plan_location.paths]
        for edit in inside:
            snapshot = apply_edit_to_snapshot(
                self.repo, snapshot, edit.path, edit.old_blob, edit.new_blob, always
            )
        status, plan = state.plan_status, self._setup.plan
        if plan and any((self.repo.root / edit.path).is_relative_to(plan) for edit in inside):
            with suppress(PlanError):
                files = read_files(self.repo, snapshot.tree, self._setup.relative(plan))
                status = self._follow_plan(parse_plan(plan, files), by_user=True)
        return WorktreeState(snapshot, status, self._last_good_plan, state.submodules)

    def _set_user_files(self, paths: frozenset[str], folder: RunFolder) -> None:
        self._user_files = replace(self._user_files, paths=paths)
        self._user_files.write(folder)

    def _use(self, setup: Setup) -> None:
        self._setup = setup
        self._is_work = work_test(map(setup.relative, setup.own_files), setup.options.bookkeeping)
        always = [*setup.own_files, *map(Path, self.plan_location.paths)]
        self._snapshotter = Snapshotter(self.repo, always)

    def _take_state(self, *, by_user: bool) -> WorktreeState:
        status = self._read_plan(by_user=by_user)
        snapshot, submodules = self._snapshotter.take(), submodule_states(self.repo)
        if self._last_good_plan:
            self.plan_location.remember_first(self._last_good_plan, snapshot)
        self._state = WorktreeState(snapshot, status, self._last_good_plan, submodules)
        return self._state

    def _read_plan(self, *, by_user: bool) -> PlanStatus:
        if self._tracker_view:
            return self._follow_plan(self._tracker_view.plan(), by_user=by_user)
        if self._setup.plan is None:
            return PlanStatus(expected=False, plan=None)
        try:
            plan = self._read_or_find_plan(self._setup.plan)
        except PlanError as error:
            cause = error.cause.replace(f"{self._setup.root}{os.sep}", "")
            broken = not isinstance(error, PlanMissing)
            return PlanStatus(expected=True, plan=None, error=cause, broken=broken)
        if plan.path != self._setup.plan:
            self._move_to(plan)
        self.plan_location.warn_about(plan)
        return self._follow_plan(plan, by_user=by_user)

    def _read_or_find_plan(self, path: Path) -> Plan:
        try:
            plan = read_plan(path)
        except PlanMissing:
            if moved := self._find_moved_plan():
                return moved
            raise
        if not plan.tasks:  # A plan that is archived as finished may leave a blank one behind.
            archived = self._find_moved_plan()
            if archived and not archived.open_tasks:
                return archived
        return plan

    def _find_moved_plan(self) -> Plan | None:
        return self.plan_location.find(self.repo, self._last_good_plan, self._snapshotter.take)

    def _move_to(self, plan: Plan) -> None:
        setup = self._setup
        old, new = setup.relative(setup.plan), setup.relative(plan.path)
        self.plan_location.record_move(old, new, self.lane)
        self._use(replace(setup.with_plan_at(new), plan_kind=plan.kind))

    def _follow_plan(self, plan: Plan, *, by_user: bool) -> PlanStatus:
        known = self._last_good_plan
        if known:
            plan = follow_keys(known, plan)
        if by_user:
            self._may_stay_open |= _set_aside(plan) - _set_aside(known)
        if plan.tasks:
            self._last_good_plan = plan
        return PlanStatus(expected=True, plan=plan, may_stay_open=self._may_stay_open)


def _set_aside(plan: Plan | None) -> frozenset[str]:
    return frozenset(task.key for task in plan.tasks if task.aside) if plan else frozenset()
