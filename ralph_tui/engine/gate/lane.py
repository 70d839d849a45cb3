"""One lane: a linked worktree in which one task goes through the gate's stages."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from msgspec.structs import replace

from ralph_tui.engine.checks import BEFORE_ANY_ITERATION
from ralph_tui.engine.gate.ignored_files import carry_notes, carry_ticks, copy_into_lane
from ralph_tui.engine.gate.merge_queue import MergeQueue
from ralph_tui.engine.gate.safe_git import SafeGit
from ralph_tui.engine.gate.stages import advance
from ralph_tui.engine.gate.task_branch import TaskBranch, record_hold
from ralph_tui.engine.iteration import IterationRunner
from ralph_tui.engine.jobs import JobRunner, open_keeper, open_sandbox
from ralph_tui.engine.worktree import Worktree
from ralph_tui.errors import RalphError
from ralph_tui.git import branches, worktrees
from ralph_tui.git.repo import GitError, Repo
from ralph_tui.git.submodules import copy_submodules
from ralph_tui.journal.events import TaskProgress
from ralph_tui.journal.past_runs import PreviousRun
from ralph_tui.project.work_tree import users_files

_SETUP_OUTPUT_QUOTED = 300


class LaneWorktrees:
    """Adds, opens and removes the worktrees of a run's lanes."""

    def __init__(self, home: IterationRunner, keepers_lock: int) -> None:
        self.home = home  # the runner in the user's own work tree
        self._repo = home.worktree.repo
        self._git = SafeGit(home, self._repo)
        self._keepers_lock = keepers_lock
        self._lock = threading.Lock()  # git cannot add and remove worktrees at once

    def find(self, progress: TaskProgress) -> Repo | None:
        """The worktree that the task already has."""
        with self._lock:
            if progress.directory:  # An agent may have left it on another branch.
                place: Path | None = Path(progress.directory)
            else:
                place = worktrees.checked_out(self._repo).get(progress.branch)
            if place and place != self._repo.root and (place / ".git").exists():
                return worktrees.reopen_worktree(self._repo, place)
        return None

    def add(self, progress: TaskProgress) -> Repo:
        place = worktrees.lanes_folder(self._repo) / progress.branch.removeprefix("ralph/")
        with self._lock:
            if not branches.tip(self._repo, progress.branch):
                self._git.create_branch(progress.branch, progress.base)
            return self._git.add_worktree(place, progress.branch)

    def remove(self, repo: Repo, progress: TaskProgress) -> None:
        with self._lock:
            if self._git.remove_worktree(repo) and progress.stage == "merged":
                self._git.delete_branch(progress.branch, progress.merged_commit)

    @contextmanager
    def temporary(self) -> Iterator[Repo]:
        folder = worktrees.lanes_folder(self._repo)
        for left_by_a_crash in folder.glob(".planner*"):
            with suppress(GitError):
                self._git.remove_worktree(worktrees.reopen_worktree(self._repo, left_by_a_crash))
        name = branches.free_name(".planner", [place.name for place in folder.glob(".planner*")])
        repo = self._git.add_worktree(folder / name, "--detach", "HEAD")
        try:
            yield repo
        finally:
            self._git.keep_unless_in(repo.head(), self._repo.head())
            self._git.remove_worktree(repo)

    def open_runner(self, repo: Repo, lane: int) -> IterationRunner:
        """The caller closes its `jobs`."""
        home, setup = self.home.jobs, self.home.worktree.setup

        def in_lane(path: Path | None) -> Path | None:
            return repo.root / setup.relative(path) if path else None

        copy_into_lane(self.home.worktree, repo.root)
        lane_setup = replace(
            setup,
            root=repo.root,
            git_dirs=(repo.git_dir, repo.common_dir),
            plan=in_lane(setup.plan),
            prompt_file=in_lane(setup.prompt_file),
        )
        user_files, plan_location = self.home.worktree.user_files, self.home.worktree.plan_location
        worktree = Worktree(
            lane_setup, repo, user_files, plan_location, lane, self.home.worktree.feed
        )
        sandbox = open_sandbox(worktree)
        keeper = open_keeper(repo.root, self._repo.state_dir, self._keepers_lock)
        jobs = JobRunner(home.journal, home.controls, home.notifier, worktree, keeper, sandbox)
        return self.home.for_lane(jobs)


class Lane:
    def __init__(
        self,
        progress: TaskProgress,
        worktrees: LaneWorktrees,
        queue: MergeQueue,
        previous: PreviousRun,
    ) -> None:
        self._progress = progress  # until the worktree is open
        self._worktrees = worktrees
        self._queue = queue
        self._previous = previous
        self._home = worktrees.home.worktree
        self._journal = worktrees.home.journal
        self._branch: TaskBranch | None = None

    @property
    def progress(self) -> TaskProgress:
        return self._branch.progress if self._branch else self._progress

    def take_stage(self) -> None:
        """What goes wrong here holds this task, and no other."""
        try:
            self._take_stage(self._branch or self._open())
        except RalphError as error:
            self.hold(str(error))

    def hold(self, why: str) -> None:
        self.close()
        if self.progress.settled:
            self._journal.notice(f"{self.progress.branch} was not cleared away: {why}")
        else:
            self._progress = record_hold(self._journal, self.progress, why)

    def close(self) -> None:
        if branch := self._branch:
            self._progress, self._branch = branch.progress, None
            branch.runner.jobs.close()

    def _take_stage(self, branch: TaskBranch) -> None:
        cancel = branch.runner.cancel
        branch.worktree.follow_settings(self._home.setup)
        if not (branch.progress.settled or branch.progress.stage == "held" or cancel.aborted):
            advance(branch, self._queue)
        only_this_lane = not branch.runner.jobs.controls.aborted
        if branch.progress.settled:
            self._clear_away(branch)
        elif cancel.aborted and only_this_lane and branch.progress.stage != "held":
            branch.hold(cancel.aborted, at=branch.progress.stage)

    def _open(self) -> TaskBranch:
        progress = self._progress
        existing = self._worktrees.find(progress)
        repo = existing or self._worktrees.add(progress)
        if not (existing and progress.prepared):
            copy_submodules(self._home.repo, repo)
        runner = self._worktrees.open_runner(repo, progress.lane)
        runner.worktree.inherit_checks(self._home)
        self._branch = branch = TaskBranch(runner, progress, self._home.repo)
        if existing:
            self._recover(branch)
        if not (existing and progress.prepared) and (failed := runner.checks.run_setup()):
            output = failed.excerpt[-_SETUP_OUTPUT_QUOTED:]
            raise RalphError(f"The setup `{failed.command}` failed: {output}")
        branch.record(directory=str(repo.root), prepared=not runner.cancel.aborted)

        checks_have_passed = self._journal.run.passed_checks & set(self._home.setup.options.check)
        if progress.last_snapshot and branch.task_is_closed:
            runner.checks.run(BEFORE_ANY_ITERATION)
        elif not (progress.base_tip or runner.worktree.check_results or checks_have_passed):
            runner.checks.take_baseline()
        return branch

    def _recover(self, branch: TaskBranch) -> None:
        """Takes up a worktree in which the task was held or interrupted."""
        progress, worktree = branch.progress, branch.worktree
        if progress.last_snapshot:
            if theirs := users_files(branch.repo, progress, self._previous, worktree.changed_since):
                names = ", ".join(sorted(theirs))
                raise RalphError(f"{branch.repo.root} holds work that is not the task's: {names}.")
            branch.recover(self._previous)
        # What the user has written in an ignored plan since.
        carry_ticks(worktree, progress.origin, self._home.state().snapshot.tree)

    def _clear_away(self, branch: TaskBranch) -> None:
        """A worktree with uncommitted work stays."""
        progress = branch.progress
        if progress.stage == "merged" and progress.last_snapshot:
            carry_ticks(self._home, progress.origin, progress.last_snapshot.tree)
            carry_notes(branch.worktree, self._home)
        branch.runner.pins.pin_now(branch.worktree.fresh_state().snapshot)
        self.close()
        if not progress.uncommitted:
            self._worktrees.remove(branch.repo, progress)
