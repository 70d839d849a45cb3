"""Finds recorded runs and their plans, and what a new run takes over from the one before."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Self

from msgspec import Struct
from msgspec.structs import replace

from ralph_tui.errors import RalphError, UsageError
from ralph_tui.git import branches
from ralph_tui.git.diff import read_files
from ralph_tui.git.model import Snapshot
from ralph_tui.git.repo import Repo
from ralph_tui.git.snapshot import exists
from ralph_tui.journal import events as ev
from ralph_tui.journal.journal import Follower, decode_event, latest_run, read_run, runs
from ralph_tui.journal.jsonl import Tail
from ralph_tui.journal.state import Iteration, Run
from ralph_tui.journal.store import RunFolder, Store
from ralph_tui.plans.model import Plan, PlanError
from ralph_tui.plans.read import parse_plan


def find_run(store: Store, number: int | None) -> Follower:
    """The run with that number, or with none the latest."""
    latest = 0
    for follower in runs(store):
        latest = latest or follower.folder.id
        if number in (None, follower.folder.id):
            return follower
    if not latest:
        raise RalphError("No run is recorded in this repo.", "Start one with `ralph-tui run`.")
    raise UsageError(
        f"There is no run {number}.",
        f"The latest is {latest}; `ralph-tui runs` lists them.",
    )


def read_events(folder: RunFolder) -> list[ev.Event]:
    return Tail(folder.journal, decode_event).read()


def undone_numbers(store: Store) -> set[int]:
    """An undo is journalled in the latest run, whichever run the iteration belongs to."""
    undone: set[int] = set()
    for folder in store.folders():
        for event in read_events(folder):
            if isinstance(event, ev.Undone):
                undone.update(event.numbers)
            elif isinstance(event, ev.Redone):
                undone.difference_update(event.numbers)
            elif isinstance(event, ev.RetryPrepared) and event.undone:
                undone.add(event.number)
    return undone


def snapshots(events: Iterable[ev.Event]) -> list[Snapshot]:
    """The main work tree, each time that these events saw it."""
    seen, in_lanes = [], set()
    for event in events:
        match event:
            case ev.IterationStarted() if event.lane:
                in_lanes.add(event.number)
            case ev.IterationStarted():
                seen.append(event.before)
            case ev.IterationEnded() if event.number not in in_lanes:
                seen.append(event.after)
            case ev.Undone() | ev.Redone():
                seen.append(event.after)
    return list(filter(None, seen))


def plan_at(repo: Repo, snapshot: Snapshot, paths: Sequence[str]) -> Plan:
    """The plan in a snapshot, at the first of its paths that the snapshot has."""
    if not exists(repo, snapshot.tree):
        raise PlanError("The snapshot of the plan was pruned.")
    for name in paths:
        if files := read_files(repo, snapshot.tree, name):
            return parse_plan(repo.root / name, files)
    raise PlanError(f"{paths[0]} is not in the snapshot.")


def plan_path_now(root: Path, run: Run) -> Path | None:
    """Where the run's plan is on disk. An undo or a switch of branch may have moved it back."""
    paths = [root / name for name in run.plan_paths]
    return next(filter(os.path.exists, paths), None)


_ROLE_AT: dict[ev.Stage, ev.Role] = {
    "build": "build",
    "fix": "build",
    "review": "review",
    "merge": "merge",
    "ci": "merge",
}


class PreviousRun(Struct, frozen=True):
    run: Run
    # The tasks whose branch is still to be merged or removed.
    unfinished: tuple[ev.TaskProgress, ...]
    last_iterations: dict[Path, Iteration]  # by work tree

    @classmethod
    def read(cls, repo: Repo) -> Self:
        store = Store(repo.state_dir)
        latest = latest_run(store)
        run = latest.run if latest else read_run(store.folder(0))  # 0 holds early notes.
        last_iterations = {}
        for iteration in run.iterations:
            # The repo may have been moved since, but its lanes stay where they are.
            directory = Path(iteration.start.directory) if iteration.start.lane else repo.root
            last_iterations[directory] = iteration
        return cls(run, _with_a_branch(run, repo), last_iterations)

    def paths_of_plan(self, name: str) -> tuple[str, ...]:
        """Every path that the plan which is now at this one is known to have had."""
        if name in self.run.plan_paths:
            return self.run.plan_paths
        return (name,) if name else ()

    def followed_by(self, run: Run) -> Self:
        """With the lanes' iterations of the live run, for a task that it interrupted itself."""
        in_lanes = {Path(it.start.directory): it for it in run.iterations if it.start.lane}
        return replace(self, last_iterations=self.last_iterations | in_lanes)

    @property
    def last_gate_snapshot(self) -> Snapshot | None:
        """The user's work tree as the gate last left it."""
        for progress in reversed(self.run.task_progress):
            if not progress.lane:
                return progress.last_snapshot
        return None

    def interrupted_iteration(
        self, progress: ev.TaskProgress, directory: Path
    ) -> ev.IterationEnded | None:
        """The task's last iteration in that work tree, if the gate never got to act on it."""
        last = self.last_iterations.get(directory)
        if not (last and last.end and last.end.after):
            return None
        same_stage = _ROLE_AT.get(progress.working_stage) == last.start.role
        if same_stage and last.start.before == progress.last_snapshot:
            return last.end
        return None

    def carried_events(self) -> list[ev.Event]:
        """The events that bring pending requests and unfinished tasks into the new run."""
        events: list[ev.Event] = [ev.NoteLeft(text=note) for note in self.run.notes]
        if self.run.chosen:
            events.append(ev.TaskChosen(task=self.run.chosen))
        events += [ev.BreakpointSet(task=task) for task in self.run.breakpoints]
        events += [ev.TaskProgressed(progress=progress) for progress in self.unfinished]
        events += [replace(escalated, at=0) for escalated in self.run.escalating]
        latest_reviews = {review.task: review for review in self.run.reviews}
        for progress in self.unfinished:
            if review := latest_reviews.get(progress.task):
                events.append(replace(review, at=0))
        return events


def _with_a_branch(run: Run, repo: Repo) -> tuple[ev.TaskProgress, ...]:
    kept = [progress for progress in run.task_progress if progress.stage != "skipped"]
    if not kept:
        return ()
    existing = branches.local_branches(repo)
    return tuple(progress for progress in kept if progress.branch in existing)
