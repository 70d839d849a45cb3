"""Cuts a journal into the moments that a replay stops at."""

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from ralph_tui.record import events as ev
from ralph_tui.record.fold import crash_events, fold
from ralph_tui.record.past import snapshots
from ralph_tui.record.state import Run
from ralph_tui.repo.model import Snapshot

_MILESTONES = (ev.IterationEnded, ev.Undone, ev.Redone)


class Step(Struct, frozen=True):
    run: Run
    snapshot: Snapshot | None


def steps(events: Sequence[ev.Event], *, live: bool) -> list[Step]:
    """The start, then each iteration, undo and redo, with what followed from it."""
    snapshot = next(iter(snapshots(events)), None)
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
    for event in () if live else crash_events(run):
        run = fold(run, event)
    return [*found, Step(_held(run), snapshot)]


def _held(run: Run) -> Run:
    """Its clocks stand still."""
    return run if run.end else replace(run, stopped_at=run.last_event_at, wait=None)
