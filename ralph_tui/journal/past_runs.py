"""Finds a recorded run, and reads its plan from its snapshots. It changes nothing."""

from collections.abc import Iterable

from ralph_tui.errors import RalphError, UsageError
from ralph_tui.git.diff import read_files
from ralph_tui.git.model import Snapshot
from ralph_tui.git.repo import Repo
from ralph_tui.git.snapshot import exists
from ralph_tui.journal import events as ev
from ralph_tui.journal.journal import Follower, decode_event, runs
from ralph_tui.journal.jsonl import Tail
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


def plan_at(repo: Repo, snapshot: Snapshot, name: str) -> Plan:
    if not exists(repo, snapshot.tree):
        raise PlanError("The snapshot of the plan was pruned.")
    if not (files := read_files(repo, snapshot.tree, name)):
        raise PlanError(f"{name} is not in the snapshot.")
    return parse_plan(repo.root / name, files)
