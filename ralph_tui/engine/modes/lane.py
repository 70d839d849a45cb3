"""One lane: a worktree and a keeper, for one task."""

import os
import shutil
from collections.abc import Callable
from itertools import takewhile
from pathlib import Path

from msgspec.structs import replace

from ralph_tui.config.setup import Setup
from ralph_tui.engine.checks import baseline, run_checks, run_commands
from ralph_tui.engine.context import Context
from ralph_tui.engine.gate.branch import TaskBranch
from ralph_tui.engine.gate.ignored_plan import carry_ticks
from ralph_tui.engine.gate.recovery import recover_branch
from ralph_tui.engine.gate.stages import advance
from ralph_tui.engine.worktree import Worktree
from ralph_tui.errors import RalphError
from ralph_tui.git import branches, status, worktrees
from ralph_tui.git.repo import Repo
from ralph_tui.journal.events import BUILDING, TaskProgress, TaskProgressed
from ralph_tui.process.keeper_client import Keeper, crash_snapshot_command


def open_workspace(context: Context, repo: Repo, lane: int) -> Worktree:
    """The caller closes it."""
    setup = context.home.setup

    def here(path: Path | None) -> Path | None:
        return repo.root / setup.relative(path) if path else None

    for path in filter(None, (setup.plan, setup.prompt_file, *_notes_files(setup))):
        copy = repo.root / setup.relative(path)
        if (
            path.exists()
            and not os.path.lexists(copy)
            and status.is_ignored(context.repo, setup.relative(path))
        ):
            copy.parent.mkdir(parents=True, exist_ok=True)
            (shutil.copytree if path.is_dir() else shutil.copyfile)(path, copy)
    moved = replace(
        setup,
        root=repo.root,
        git_dirs=(repo.git_dir, repo.common_dir),
        plan=here(setup.plan),
        prompt_file=here(setup.prompt_file),
    )
    keeper = Keeper(context.keepers_lock, crash_snapshot_command(repo.root, context.repo.state_dir))
    return Worktree(moved, repo, keeper, lane)


def _notes_files(setup: Setup) -> list[Path]:
    folders = dict.fromkeys((setup.root, setup.plan.parent if setup.plan else setup.root))
    return [folder / name for folder in folders for name in ("progress.txt", "progress.md")]


def _carry_notes_home(home: Worktree, lane_root: Path) -> None:
    """What a lane appended to ignored notes would go with its worktree."""
    for ours in _notes_files(home.setup):
        name = home.setup.relative(ours)
        if (lane_root / name).is_file() and status.is_ignored(home.repo, name):
            with home.editing, ours.open("a+b") as file:
                file.seek(0)
                known, lines = file.readlines(), (lane_root / name).read_bytes().splitlines(True)
                shared = sum(1 for _ in takewhile(bool, map(bytes.__eq__, known, lines)))
                file.writelines(lines[shared:])


class Lane:
    """`step` runs on a thread of its own, one at a time."""

    def __init__(self, context: Context, progress: TaskProgress) -> None:
        self.busy = False
        self.crash: Exception | None = None
        self._context = context
        self._first = progress
        self._branch: TaskBranch | None = None
        context.journal.record(TaskProgressed(progress=progress))

    @property
    def progress(self) -> TaskProgress:
        return self._branch.progress if self._branch else self._first

    def step(self, first: Callable[[TaskBranch], None] | None = None) -> None:
        """One stage, or else `first`. What goes wrong holds this task, and no other."""
        controls = self._context.controls
        try:
            with controls.in_lane(self.progress.lane):
                branch = self._branch or self._open()
                if first:
                    first(branch)
                elif not branch.progress.settled and self._has_waited_out_the_delay():
                    advance(branch)
                if branch.progress.settled:
                    self._settle(branch)
                elif (
                    controls.lane_was_aborted(self.progress.lane)
                    and branch.progress.stage != "held"
                ):
                    branch.hold("You aborted its lane.", at=branch.progress.stage)
        except RalphError as error:
            self._hold_as_it_is(str(error))
        except Exception as error:
            self.crash = error

    def close(self) -> None:
        if self._branch:
            self._branch.worktree.close()

    def _has_waited_out_the_delay(self) -> bool:
        context, delay = self._context, self._context.setup.options.delay
        if (
            delay
            and self.progress.stage in BUILDING
            and any(it.start.lane == self.progress.lane for it in context.run.iterations)
        ):
            context.controls.wait(delay, "delay between iterations")
        return not context.controls.aborted

    def _hold_as_it_is(self, why: str) -> None:
        progress = self.progress
        if not progress.settled:
            at = progress.held_at if progress.stage == "held" else progress.stage
            self._first = replace(progress, stage="held", held_at=at, why_held=why)
            self._context.journal.record(TaskProgressed(progress=self._first))
        else:
            self._first = progress
            self._context.notice(f"{progress.branch} was not cleared away: {why}")
        self.close()
        self._branch = None

    def _open(self) -> TaskBranch:
        context, progress = self._context, self._first
        with context.branching:
            repo, is_new = self._worktree()
        worktree = open_workspace(context, repo, progress.lane)
        worktree.checks, worktree.checked_tree = context.home.checks, context.home.checked_tree
        self._branch = branch = TaskBranch(context, worktree, progress)
        if not is_new and progress.last_snapshot and (theirs := recover_branch(branch)):
            raise RalphError(f"{repo.root} holds work that is not the task's: {', '.join(theirs)}.")
        if not is_new:  # What the user has written in an ignored plan since.
            carry_ticks(worktree, progress.origin, context.home.look().snapshot.tree)
        if is_new or not progress.prepared:
            self._prepare(branch)
        branch.record(directory=str(repo.root), prepared=not context.controls.aborted)
        has_passed = context.run.passed_checks.intersection(context.setup.options.check)
        if progress.last_snapshot and branch.closed:
            run_checks(context, worktree, 0)
        elif not (progress.base_tip or worktree.checks or has_passed):
            baseline(context, worktree)
        return branch

    def _worktree(self) -> tuple[Repo, bool]:
        home, progress = self._context.repo, self._first
        # By its folder first: an agent may have left it on another branch.
        place = (
            Path(progress.directory)
            if progress.directory
            else worktrees.checked_out(home).get(progress.branch)
        )
        if place and place != home.root and (place / ".git").exists():
            return worktrees.reopen_worktree(home, place), False
        if not branches.tip(home, progress.branch):
            home.run("branch", "--no-track", progress.branch, f"refs/heads/{progress.base}")
        place = worktrees.lanes_folder(home) / progress.branch.removeprefix("ralph/")
        return worktrees.add_worktree(home, place, progress.branch), True

    def _prepare(self, branch: TaskBranch) -> None:
        worktree = branch.worktree
        commands = worktree.setup.options.setup
        results = run_commands(self._context, worktree, 0, commands, name="Setup")
        worktree.forget()
        if results and not (failed := results[-1]).passed:
            raise RalphError(f"The setup `{failed.command}` failed: {failed.excerpt[-300:]}")

    def _settle(self, branch: TaskBranch) -> None:
        """Work that is not committed, or was set aside, keeps its worktree."""
        context, progress = self._context, branch.progress
        if progress.stage == "merged" and progress.last_snapshot:
            carry_ticks(context.home, progress.origin, progress.last_snapshot.tree)
            _carry_notes_home(context.home, branch.repo.root)
        self.close()
        if progress.stage != "skipped" and not progress.uncommitted:
            with context.branching:
                worktrees.remove_worktree(context.repo, branch.repo.root)
                if progress.stage == "merged":
                    context.repo.run("branch", "--delete", "--force", progress.branch)
