"""The one pure function from events to state."""

from collections.abc import Iterable
from functools import reduce
from typing import TypeVar

from msgspec.structs import replace

from ralph_tui.journal import events as ev
from ralph_tui.journal.state import Iteration, Run

_T = TypeVar("_T")
CRASHED = "The engine stopped unexpectedly."


def fold(run: Run, event: ev.Event) -> Run:
    return _keep_time(_apply(run, event), event.at)


def fold_all(events: Iterable[ev.Event], run: Run | None = None) -> Run:
    return reduce(fold, events, run or Run())


def crash_events(run: Run) -> list[ev.Event]:
    """The events that close a run whose engine died before it could."""
    if run.state == "idle":
        return []
    at, why = run.last_event_at, CRASHED
    closing: list[ev.Event] = [
        ev.IterationEnded(
            at=at, number=it.number, verdict="aborted", why=why, seconds=run.seconds(at, it)
        )
        for it in run.open_iterations
    ]
    return [*closing, ev.RunEnded(at=at, outcome="aborted", reason=why)]


def _apply(run: Run, event: ev.Event) -> Run:
    match event:
        case ev.RunStarted():
            return Run(
                start=event,
                max_iterations=event.max_iterations,
                plan=event.plan,
                contract=event.contract,
                passed_checks=frozenset(event.passed_checks),
            )
        case ev.PlanFound():
            return replace(run, plan=event.plan)
        case ev.IterationStarted():
            started = Iteration(_sharing(event, run), stopped_before=run.stopped_seconds)
            if event.role == "plan":  # A new plan is a new start.
                run = replace(run, split=None, count_from=len(run.iterations))
            notes = tuple(note for note in run.notes if note not in event.notes)
            chosen = run.chosen if run.chosen and not _takes(event, run.chosen) else None
            return replace(run, iterations=(*run.iterations, started), notes=notes, chosen=chosen)
        case ev.IterationEnded() if it := run.iteration(event.number):
            ended = replace(event, base=_same(event.base, it.start.before))
            return _with(run, replace(it, end=ended))
        case ev.AlertRaised(alert=alert):
            if it := run.iteration(event.number):
                alerts = (*(old for old in it.alerts if old.kind != alert.kind), alert)
                run = _with(run, replace(it, alerts=alerts))
            return replace(run, stuck=(*run.stuck, alert)) if alert.level == "stuck" else run
        case ev.TaskProgressed(progress=progress):
            return _with_track(run, progress)
        case ev.Reviewed():
            return replace(run, reviews=(*run.reviews, event))
        case ev.HoldDecided():
            return replace(run, decided=event, stuck=() if run.start.parallel else run.stuck)
        case ev.ChecksStarted():
            return replace(run, checking=run.checking | {event.number})
        case ev.ChecksEnded():
            return replace(
                run,
                checks=run.checks if event.smoke else event.results or run.checks,
                checking=run.checking - {event.number},
                passed_checks=run.passed_checks | {r.command for r in event.results if r.passed},
            )
        case ev.NoteLeft():
            return replace(run, notes=(*run.notes, event.text))
        case ev.UserEdited():
            for it in (it for it in run.open_iterations if not it.start.lane):
                run = _with(run, replace(it, edits=(*it.edits, event)))
            return replace(run, edited=run.edited | {event.path})
        case ev.ContractChosen():
            return replace(run, contract=event.contract)
        case ev.SplitRequested():
            return replace(run, split=event.task)
        case ev.BreakpointSet(task=task):
            others = [old for old in run.breakpoints if not old.names(task.key, task.title)]
            return replace(run, breakpoints=(*others, task) if event.on else tuple(others))
        case ev.TaskChosen():
            return replace(run, chosen=event.task)
        case ev.TaskSkipped():
            skipped = (*run.skipped, event)
            return replace(run, skipped=skipped, stuck=(), count_from=len(run.iterations))
        case ev.Undone() | ev.Redone():
            for it in filter(None, map(run.iteration, event.numbers)):
                run = _with(run, replace(it, undone=isinstance(event, ev.Undone)))
            return run
        case ev.PauseRequested():
            return replace(run, pause="requested")
        case ev.Paused():
            return replace(run, pause="paused", pause_reason=event.reason)
        case ev.Resumed():
            if run.stuck and run.pause == "paused":
                run = replace(run, stuck=(), count_from=len(run.iterations))
            return replace(run, pause="requested" if event.step else "", pause_reason="")
        case ev.Frozen() | ev.Thawed():
            return replace(run, frozen=isinstance(event, ev.Frozen))
        case ev.WaitStarted():
            return replace(run, wait=event)
        case ev.WaitEnded():
            return replace(run, wait=None)
        case ev.ClockJumped() if not run.end:
            return replace(
                run,
                stopped_seconds=run.stopped_seconds + event.by,
                stopped_at=run.stopped_at and run.stopped_at + event.by,
                wait=run.wait and replace(run.wait, until=run.wait.until + event.by - event.slept),
            )
        case ev.LimitChanged():
            return replace(run, max_iterations=event.max_iterations)
        case ev.Noticed():
            return replace(run, notices=(*run.notices, event.text))
        case ev.RunEnded():
            return replace(run, end=event, pause="", frozen=False, wait=None, checking=frozenset())
        case _:
            return run


def _sharing(event: ev.IterationStarted, run: Run) -> ev.IterationStarted:
    """An equal event. Half of a record repeats the one before, and a long run keeps them all."""
    if not run.iterations:
        return event
    last = run.iterations[-1]
    return replace(
        event,
        directory=_same(event.directory, last.start.directory),
        command=_same(event.command, last.start.command),
        task=_same(event.task, last.start.task),
        before=_same(event.before, last.end.after if last.end else None),
    )


def _same(new: _T, old: _T) -> _T:
    return old if old == new else new


def _with_track(run: Run, progress: ev.TaskProgress) -> Run:
    if run.decided and run.decided.task == progress.task:
        # A lane's alert follows its hold by a moment, and a ruling can come in between.
        run = replace(run, decided=None, stuck=() if run.start.parallel else run.stuck)
    same = (progress.branch, progress.task)
    old = next((it for it in run.task_progress if (it.branch, it.task) == same), None)
    if old is None or old.lane != progress.lane or (old.stage == "held" != progress.stage):
        run = replace(run, fresh_from={**run.fresh_from, progress.lane: len(run.iterations)})
    task_progress = (
        tuple(progress if it is old else it for it in run.task_progress)
        if old
        else (*run.task_progress, progress)
    )
    return replace(run, task_progress=task_progress)


def _takes(started: ev.IterationStarted, task: ev.TaskRef) -> bool:
    return started.task is not None and task.names(started.task.key, started.task.title)


def _with(run: Run, changed: Iteration) -> Run:
    iterations = run.iterations
    index = len(iterations) - 1
    while iterations[index].number != changed.number:
        index -= 1
    return replace(run, iterations=(*iterations[:index], changed, *iterations[index + 1 :]))


def _keep_time(run: Run, at: float) -> Run:
    stopped_seconds = run.stopped_seconds
    if run.stopped_at is not None:
        stopped_seconds += max(0, at - run.stopped_at)
    stopped_at = at if run.state in ("paused", "frozen", "waiting") else None
    return replace(run, stopped_at=stopped_at, stopped_seconds=stopped_seconds, last_event_at=at)
