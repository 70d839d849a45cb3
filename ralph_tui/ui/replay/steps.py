"""Cuts a journal into the moments that a replay stops at."""

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from ralph_tui.git.model import Snapshot
from ralph_tui.journal import events as ev
from ralph_tui.journal.fold import crash_events, fold
from ralph_tui.journal.past_runs import snapshots
from ralph_tui.journal.state import Run

_MILESTONES = (ev.IterationEnded, ev.Undone, ev.Redone)


class Step(Struct, frozen=True):
    run: Run
    snapshot: Snapshot | None


def steps(events: Sequence[ev.Event], *, live: bool) -> list[Step]:
    """The start, then each iteration, undo and redo, with what followed from it."""
    snapshot = next(iter(snapshots(events)), None) or _first_in_a_lane(events)
    found: list[Step] = []
    run, reached = Run(), True
    for event in events:
        if reached and isinstance(event, (ev.IterationStarted, *_MILESTONES)):
            found.append(Step(_held(run), snapshot))
            reached = False
        run = fold(run, event)
        if isinstance(event, _MILESTONES):
            reached = True
            it = run.iteration(event.number) if isinstance(event, ev.IterationEnded) else None
            if not (it and it.start.lane):
                snapshot = event.after or snapshot
        elif isinstance(event, ev.TaskProgressed) and event.progress.lane:
            progress = event.progress
            if (
                progress.stage == "merged" and progress.last_snapshot
            ):  # The base has moved up to its branch.
                snapshot = replace(progress.last_snapshot, branch=progress.base)
    for event in () if live else crash_events(run):
        run = fold(run, event)
    return [*found, Step(_held(run), snapshot)]


def _first_in_a_lane(events: Sequence[ev.Event]) -> Snapshot | None:
    """Lanes start as copies of the base, of which the journal has no snapshot."""
    shots = (it.before for it in events if isinstance(it, ev.IterationStarted) and it.before)
    base = next((it.branch for it in events if isinstance(it, ev.RunStarted)), "")
    return next((replace(shot, branch=base) for shot in shots), None)


def _held(run: Run) -> Run:
    """Its clocks stand still."""
    return run if run.end else replace(run, stopped_at=run.last_event_at, wait=None)
