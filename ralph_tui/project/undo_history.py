"""What an undo or a redo would do, from the journals of every run. It changes nothing."""

import os
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from ralph_tui.config.bookkeeping import work_test
from ralph_tui.errors import RalphError
from ralph_tui.git.branches import contains
from ralph_tui.git.diff import changed_files, edit_tree, find_renames, list_tree
from ralph_tui.git.model import Commit, FileChange, Snapshot
from ralph_tui.git.repo import Repo
from ralph_tui.git.restore import UndoPlan, left_out_earlier
from ralph_tui.git.snapshot import Snapshotter, exists
from ralph_tui.git.status import refuse_if_busy
from ralph_tui.git.undo import Change, reverse, within
from ralph_tui.journal import events as ev
from ralph_tui.journal.journal import Follower
from ralph_tui.journal.state import Iteration
from ralph_tui.journal.store import Store, is_locked


class UndoPreview(Struct, frozen=True):
    number: int
    title: str
    reopens: tuple[str, ...]
    commits: tuple[Commit, ...]
    files: tuple[FileChange, ...]  # as the undo would change them
    conflicts: tuple[str, ...]
    staying: frozenset[str]  # those of the files that change in the commit, and not on disk


def preview_undo(
    repo: Repo, number: int = 0, leave_out: Sequence[str] = (), *, commit: str = ""
) -> UndoPreview:
    """Of the iteration with this number, or that made this commit; else of the latest."""
    history = UndoHistory(repo, live=is_locked(Store(repo.state_dir)))
    if commit:
        number = history.maker_of(commit)
    (iteration,) = history.choose([number] if number else [])
    plan = history.plan_undo([history.change_of(iteration)], leave_out)
    now = plan.now
    in_head_only = {path: e for path, e in plan.head.items() if path not in plan.work}
    files = changed_files(repo, now.tree, edit_tree(repo, now.tree, plan.work))
    if in_head_only:
        files += changed_files(repo, now.head, edit_tree(repo, now.head, in_head_only))
    # The rest change only in ways that a diff does not show: permissions, filtered bytes, staging.
    files += [FileChange(path, "M") for path in plan.paths - {file.path for file in files}]
    return UndoPreview(
        number=iteration.number,
        title=iteration.title,
        reopens=history.reopened([iteration], leave_out),
        commits=iteration.end.commits if iteration.end else (),
        files=tuple(sorted(files, key=lambda change: change.path)),
        conflicts=plan.conflicts,
        staying=frozenset(in_head_only.keys() - plan.disk.keys()),
    )


class UndoHistory:
    """Every recorded iteration and undo, and the work tree as it is now."""

    def __init__(self, repo: Repo, *, live: bool = False) -> None:
        self._repo = repo
        self._iterations: dict[int, Iteration] = {}
        self._plans: dict[int, str] = {}
        self._running: set[int] = set()
        self._with_tracker: set[int] = set()
        self._next_seen: dict[int, Snapshot] = {}  # the first snapshot after each one's start
        self.undos: list[ev.Undone] = []  # not redone; the latest last
        self._recent_undos: list[ev.Undone] = []  # made since the latest iteration began
        own: set[str] = set()
        patterns: set[str] = set()
        events: list[ev.Event] = []
        for folder in Store(repo.state_dir).folders():
            follower = Follower(folder)
            events += follower.poll()
            run = follower.run
            self._iterations |= {iteration.number: iteration for iteration in run.iterations}
            self._plans |= {iteration.number: run.plan for iteration in run.iterations}
            if run.start.tracker:
                self._with_tracker |= {iteration.number for iteration in run.iterations}
            self._running = {iteration.number for iteration in run.open_iterations if live}
            own.update(run.own_files)
            patterns.update(run.start.bookkeeping)
        self._follow(events)
        real = {os.path.relpath(os.path.realpath(repo.root / p), repo.root) for p in own if p}
        self._own = sorted((own | real) - {""})
        self._is_work = work_test(self._own, patterns)
        self._now: Snapshot | None = None

    @property
    def now(self) -> Snapshot:
        self._now = self._now or Snapshotter(self._repo, list(map(Path, self._own))).take()
        return self._now

    def choose(self, numbers: Sequence[int]) -> list[Iteration]:
        """The latest first. With no numbers, the latest that is not undone."""
        undone = {number for undo in self.undos for number in undo.numbers}
        undone |= {
            it.number
            for it in self._iterations.values()
            if it.retried and it.start.lane and it.undone
        }
        for number in numbers:
            self._check(number, undone)
        if numbers:
            return [self._iterations[number] for number in sorted(set(numbers), reverse=True)]
        return [self._latest(undone)]

    def maker_of(self, commit: str) -> int:
        for number, iteration in sorted(self._iterations.items()):
            if commit in iteration.commit_ids:
                return number
        raise RalphError(
            f"No iteration made commit {commit[:7]}.",
            "Select an iteration to undo, or take the commit back with `git revert`.",
        )

    def _latest(self, undone: set[int]) -> Iteration:
        """Only a user who is walking back, undo after undo, is led past one that did nothing."""
        walking_back = any(undo in self.undos for undo in self._recent_undos)
        idle = 0
        for number, iteration in sorted(self._iterations.items(), reverse=True):
            if number in undone | self._running or not self._is_here(iteration):
                continue
            if self.change_of(iteration).is_empty:
                idle = idle or number
            elif idle and not walking_back:
                raise RalphError(
                    f"The latest iteration, {idle}, changed nothing.",
                    f"To undo an earlier one, select it in the dashboard or name it: "
                    f"`ralph-tui undo {number}`.",
                )
            else:
                return iteration
        if idle and not walking_back:
            raise RalphError(f"Nothing to undo yet: the latest iteration, {idle}, changed nothing.")
        raise RalphError("Nothing to undo yet.")

    def change_of(self, iteration: Iteration) -> Change:
        end = iteration.end
        after = (end and end.after) or self._next_seen.get(iteration.number) or self.now
        starts = filter(None, (iteration.base, iteration.start.before))
        before = next((shot for shot in starts if exists(self._repo, shot.tree)), None)
        if not before or not exists(self._repo, after.tree):
            raise RalphError(
                f"The snapshots of iteration {iteration.number} were pruned.",
                "Take its commits back with `git revert`.",
            )
        spared = tuple(left_out_earlier(self._repo, before, after))
        if not (end and end.after):  # Its commits went unrecorded, so any of them may be its own.
            return Change(before, replace(after, branch=before.branch), spared=spared)
        if end.exposed:  # What was moved from outside the snapshots cannot be moved back.
            spared += tuple(_only_copies(self._repo, before, after, end.exposed))
        return Change(before, after, end.commits[0].sha if end.commits else "", spared=spared)

    def plan_undo(self, changes: Sequence[Change], leave_out: Sequence[str] = ()) -> UndoPlan:
        refuse_if_busy(self._repo)
        return reverse(
            self._repo,
            self.now,
            changes,
            is_notes=lambda path: not self._is_work(path),
            always=self._own,
            leave_out=leave_out,
        )

    def reopened(
        self, iterations: Sequence[Iteration], leave_out: Sequence[str]
    ) -> tuple[str, ...]:
        """A plan that is left out, or lies outside the repo, keeps its ticks."""
        return tuple(
            task.title
            for iteration in iterations
            if iteration.end and not within(self._plans[iteration.number], [*leave_out, "", ".."])
            for task in iteration.end.closed
        )

    def closed_in_tracker(self, iterations: Sequence[Iteration]) -> tuple[str, ...]:
        return tuple(
            task.label
            for iteration in iterations
            if iteration.end and iteration.number in self._with_tracker
            for task in iteration.end.closed
        )

    def _is_here(self, iteration: Iteration) -> bool:
        """True if it changed the user's work tree. A lane's build has, once it is merged."""
        head = iteration.end.after.head if iteration.end and iteration.end.after else ""
        if not iteration.start.lane:
            return iteration.start.role != "review"
        return (
            iteration.start.role == "build"
            and exists(self._repo, head)
            and contains(self._repo, self.now.head, head)
        )

    def _follow(self, events: Sequence[ev.Event]) -> None:
        last = 0
        for event in events:
            if isinstance(event, ev.IterationStarted):
                self._recent_undos = []
            match event:
                case ev.IterationStarted(lane=0, before=Snapshot() as seen):
                    self._next_seen.setdefault(last, seen)
                    last = event.number
                case ev.Undone():
                    self._next_seen.setdefault(last, event.before)
                    self.undos.append(event)
                    self._recent_undos.append(event)
                case ev.Redone():
                    self._next_seen.setdefault(last, event.before)
                    self.undos = [undo for undo in self.undos if undo.numbers != event.numbers]

    def _check(self, number: int, undone: set[int]) -> None:
        known = self._iterations.keys()
        if not known:
            raise RalphError("Nothing to undo yet.")
        if 0 < number < min(known):
            raise RalphError(
                f"Iteration {number} was pruned.", "Take its commits back with `git revert`."
            )
        if number not in known:
            raise RalphError(f"There is no iteration {number}.", f"The latest is {max(known)}.")
        if number in undone:
            raise RalphError(
                f"Iteration {number} is already undone.", "`ralph-tui redo` takes an undo back."
            )
        if number in self._running:
            raise RalphError(f"Iteration {number} is still running.", "Pause or abort it first.")


def _only_copies(repo: Repo, before: Snapshot, after: Snapshot, paths: Sequence[str]) -> list[str]:
    """Those of the new files that are no rename or copy of one that `before` holds."""
    held = {entry.sha for entry in list_tree(repo, before.tree).values()}
    renamed = {new.path for new in find_renames(repo, before.tree, after.tree).files.values()}
    files = list_tree(repo, after.tree)
    return [path for path in files.keys() & set(paths) - renamed if files[path].sha not in held]
