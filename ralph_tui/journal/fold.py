"""The one pure function from events to state."""

from bisect import bisect_left
from collections.abc import Iterable
from typing import Any, TypeVar

from msgspec.structs import replace

from ralph_tui.journal import events as ev
from ralph_tui.journal.state import Change, ChangeKind, Iteration, PendingRetry, Run

_T = TypeVar("_T")

CRASHED = "The engine stopped unexpectedly."


def fold(run: Run, event: ev.Event) -> Run:
    return fold_all([event], run)


def fold_all(events: Iterable[ev.Event], run: Run | None = None) -> Run:
    """The state after these events. The time it takes is linear in their number."""
    builder = _RunBuilder(run or Run())
    for event in events:
        builder.add(event)
    return builder.build()


def crash_events(run: Run) -> list[ev.Event]:
    """The events that close a run whose engine died before it could."""
    if run.state == "idle":
        return []
    at = run.last_event_at
    closing: list[ev.Event] = []
    for iteration in run.open_iterations:
        seconds = run.seconds(at, iteration)
        closing.append(
            ev.IterationEnded(
                at=at,
                number=iteration.number,
                verdict="aborted",
                why=CRASHED,
                seconds=seconds,
                usage=replace(iteration.spent, incomplete=True),
            )
        )
    return [*closing, ev.RunEnded(at=at, outcome="aborted", reason=CRASHED)]


class _RunBuilder:
    """A run whose long lists can be changed in place, so that no event has to copy them."""

    def __init__(self, run: Run) -> None:
        self._start_from(run)

    def add(self, event: ev.Event) -> None:
        self._apply(event)
        self._keep_time(event.at)

    def build(self) -> Run:
        return replace(
            self._run,
            iterations=tuple(self._iterations),
            task_progress=tuple(self._progress.values()),
            reviews=tuple(self._reviews),
            notices=tuple(self._notices),
        )

    def _start_from(self, run: Run) -> None:
        self._run = run
        self._iterations = list(run.iterations)
        self._progress = {
            (progress.branch, progress.task): progress for progress in run.task_progress
        }
        self._reviews = list(run.reviews)
        self._notices = list(run.notices)

    def _set(self, **fields: Any) -> None:
        self._run = replace(self._run, **fields)

    def _apply(self, event: ev.Event) -> None:
        run = self._run
        match event:
            case ev.RunStarted():
                self._start_from(Run(start=event, settings=event.settings))
                self._set(max_iterations=event.max_iterations, plan_paths=event.plan_paths)
                self._move_plan(event.plan)
                self._set(passed_checks=frozenset(event.passed_checks))
            case ev.PlanFound():
                self._move_plan(event.plan)
            case ev.PlanMoved():
                self._move_plan(event.plan, event.lane)
            case ev.IterationStarted():
                self._start_iteration(event)
            case ev.IterationEnded() if iteration := self._iteration(event.number):
                self._end_iteration(iteration, event)
            case ev.AgentExited() if iteration := self._iteration(event.number):
                self._change(iteration, spent=event.usage, reported_model=event.model)
                self._set(limit_use=event.limit_use or run.limit_use)
            case ev.GateCommitted() if iteration := self._iteration(event.number):
                self._change(iteration, gate_commit=event.commit)
            case ev.AlertRaised():
                self._raise_alert(event.number, event.alert)
                if event.alert.level == "stuck":
                    self._set(stuck_at=event.at)
            case ev.TaskProgressed():
                self._update_progress(event.progress)
            case ev.Reviewed():
                self._reviews.append(event)
            case ev.HoldDecided():
                others = [old for old in run.decisions if old.task != event.task]
                self._set(decisions=(*others, event), stuck=())
            case ev.ChecksStarted():
                self._set(checking=run.checking | {event.number})
            case ev.ChecksEnded():
                self._end_checks(event)
            case ev.NoteLeft():
                self._set(notes=(*run.notes, event.text))
            case ev.UserEdited():
                self._record_edit(event)
            case ev.ContractChosen():
                self._set(settings=replace(run.settings, contract=event.contract))
            case ev.SplitRequested():
                self._set(split=event.task)
            case ev.BreakpointSet(task=task):
                breakpoints = [
                    old for old in run.breakpoints if not old.names(task.key, task.title)
                ]
                if event.on:
                    breakpoints.append(task)
                self._set(breakpoints=tuple(breakpoints))
            case ev.TaskChosen():
                self._set(chosen=event.task)
            case ev.TaskSkipped():
                self._set(skipped=(*run.skipped, event), stuck=(), count_from=len(self._iterations))
                self._end_escalation(event.task)
            case ev.Undone() | ev.Redone():
                for undone in filter(None, map(self._iteration, event.numbers)):
                    self._change(undone, undone=isinstance(event, ev.Undone))
            case ev.PauseRequested():
                self._set(pause="requested", pause_reason=event.reason, stepping=event.step)
            case ev.Paused():
                self._set(pause="paused", pause_reason=event.reason, limit_reached=event.limit)
            case ev.Resumed():
                if run.pause == "paused" and (run.stuck or run.decisions):
                    self._set(stuck=(), count_from=len(self._iterations))
                self._set(pause="requested" if event.step else "", stepping=event.step)
                self._set(pause_reason="", limit_reached="", taken_over=None)
            case ev.Frozen() | ev.Thawed():
                self._set(frozen=isinstance(event, ev.Frozen))
            case ev.WaitStarted():
                self._set(wait=event)
            case ev.WaitEnded():
                self._set(wait=None)
            case ev.ClockJumped() if not run.end:
                self._follow_clock(event)
            case ev.LimitChanged():
                self._set(max_iterations=event.max_iterations)
            case ev.Noticed():
                self._notices.append(event.text)
                ended = sum(1 for iteration in self._iterations if iteration.end)
                self._set(ended_before_notice={**run.ended_before_notice, event.text: ended})
                if event.about_limit:
                    self._set(low_limit_notice=event.text)
            case ev.RunEnded():
                self._set(end=event, pause="", frozen=False, wait=None, checking=frozenset())
                self._set(limit_reached="", config_edit=None)
                for retry in run.retries:
                    self._drop_retry(retry)
            case _:
                self._apply_steering(event)

    def _apply_steering(self, event: ev.Event) -> None:
        run = self._run
        match event:
            case ev.NoteSent() if iteration := self._iteration(event.number):
                self._change(iteration, unsent_notes=(*iteration.unsent_notes, event.text))
                self._add_change("note", f"Told #{event.number}: {event.text}")
            case ev.AgentRestarted() if iteration := self._iteration(event.number):
                self._restart_agent(iteration, event)
            case ev.SessionNamed() if iteration := self._iteration(event.number):
                self._change(iteration, session=event.session)
            case ev.AgentUnavailable():
                self._set(unavailable={**run.unavailable, event.agent: event})
                self._add_change("fallback", f"{event.agent}: {event.failure.message}")
            case ev.RetryRequested() if iteration := self._iteration(event.number):
                self._change(iteration, retried=True)
                self._set(retries=(*run.retries, PendingRetry(event, iteration.start.task)))
                self._add_change("retry", f"Retried #{event.number}. {event.note}".strip())
            case ev.RetryPrepared() if iteration := self._iteration(event.number):
                self._prepare_retry(iteration, event)
            case ev.TakenOver():
                self._set(taken_over=event)
            case ev.HandedBack():
                self._set(taken_over=None)
                self._add_change("take-over", f"Changed by hand: {event.summary}.")
            case ev.SettingsChanged():
                self._change_settings(event)
            case ev.ConfigEdited():
                self._set(config_edit=event if event.changes or event.problem else None)
            case ev.TaskEscalated():
                self._set(escalated=(*run.escalated, event), escalating=(*run.escalating, event))
                self._set(stuck=(), fresh_from={**run.fresh_from, 0: len(self._iterations)})
                self._add_change("escalation", f"“{event.task.title}” went to {event.agent}.")

    def _add_change(self, kind: ChangeKind, text: str, key: str = "") -> None:
        """Of several changes in a row to one setting, as with `+`, the last is enough."""
        number = self._iterations[-1].number if self._iterations else 0
        changes = self._run.changes
        if key and changes and (changes[-1].after_iteration, changes[-1].key) == (number, key):
            changes = changes[:-1]
        self._set(changes=(*changes, Change(number, kind, key, text)))

    def _change_settings(self, event: ev.SettingsChanged) -> None:
        old, new = self._run.settings, event.settings
        self._set(settings=new)
        if new.checks != old.checks:
            self._set(checks=())
        if (new.max_cost, new.max_tokens, new.max_time) != (
            old.max_cost,
            old.max_tokens,
            old.max_time,
        ):
            self._set(budget_from=len(self._iterations))
        for key, value in event.changes.items():
            self._add_change("setting", value, key)

    def _restart_agent(self, iteration: Iteration, event: ev.AgentRestarted) -> None:
        self._change(
            iteration,
            agent=event.agent,
            model=event.model,
            session=iteration.session if event.resumed else "",
            unsent_notes=iteration.unsent_notes[len(event.notes) :],
        )

    def _prepare_retry(self, iteration: Iteration, event: ev.RetryPrepared) -> None:
        retries = self._run.retries
        for retry in retries:
            if retry.request.number != event.number:
                continue
            if event.refusal:
                self._change(iteration, retried=False)
                self._drop_retry(retry)
                return
            self._change(iteration, undone=iteration.undone or event.undone)
            others = (other for other in retries if other is not retry)
            self._set(retries=(*others, replace(retry, prepared=True)))

    def _drop_retry(self, retry: PendingRetry) -> None:
        """Its note is not lost: the next prompt gets it."""
        run = self._run
        self._set(retries=tuple(other for other in run.retries if other is not retry))
        if retry.request.note:
            self._set(notes=(*run.notes, retry.request.note))

    def _end_escalation(self, task: ev.TaskRef) -> None:
        escalating = self._run.escalating
        self._set(escalating=tuple(old for old in escalating if old.task.key != task.key))

    def _move_plan(self, path: str, lane: int = 0) -> None:
        """A move in a lane reaches the user's work tree only when the lane is merged."""
        plan = self._run.plan if lane else path
        paths = dict.fromkeys(filter(None, (plan, path, *self._run.plan_paths)))
        self._set(plan=plan, plan_paths=tuple(paths))

    def _start_iteration(self, event: ev.IterationStarted) -> None:
        run = self._run
        if event.role == "plan":  # A new plan is a new start.
            self._set(split=None, count_from=len(self._iterations))
        if run.chosen and event.task and run.chosen.names(event.task.key, event.task.title):
            self._set(chosen=None)
        self._set(notes=tuple(note for note in run.notes if note not in event.notes))
        if self._iterations:
            event = _share_values(event, self._iterations[-1])
        if event.retry_of:
            others = (old for old in run.retries if old.request.number != event.retry_of)
            self._set(retries=tuple(others))
        agent, model = event.agent, event.model
        if not agent and event.role != "review":  # The first release recorded only the run's.
            agent, model = run.start.agent, run.start.model
        self._iterations.append(
            Iteration(event, stopped_before=run.stopped_seconds, agent=agent, model=model)
        )

    def _end_iteration(self, iteration: Iteration, event: ev.IterationEnded) -> None:
        ended = replace(event, base=_reuse(iteration.start.before, event.base))
        self._change(iteration, end=ended, spent=event.usage, unsent_notes=())
        self._set(notes=(*self._run.notes, *iteration.unsent_notes))
        if event.verdict == "done" and not self._run.start.hands_out_tasks:
            self._set(escalating=())

    def _raise_alert(self, number: int, alert: ev.Alert) -> None:
        if iteration := self._iteration(number):
            others = [old for old in iteration.alerts if old.kind != alert.kind]
            self._change(iteration, alerts=(*others, alert))
        if alert.level == "stuck":
            self._set(stuck=(*self._run.stuck, alert))
            if not self._run.start.hands_out_tasks:
                self._set(escalating=())

    def _update_progress(self, new: ev.TaskProgress) -> None:
        run = self._run
        pending = tuple(decided for decided in run.decisions if decided.task != new.task)
        if pending != run.decisions:  # The task's alert may have been raised after the decision.
            self._set(decisions=pending, stuck=())
        old = self._progress.get((new.branch, new.task))
        retried = old is not None and old.stage == "held" and new.stage != "held"
        if old is None or old.lane != new.lane or retried:
            self._set(fresh_from={**run.fresh_from, new.lane: len(self._iterations)})
        if new.settled or (old and old.stage != "held" and new.stage == "held"):
            self._end_escalation(new.task)
        self._progress[new.branch, new.task] = new

    def _end_checks(self, event: ev.ChecksEnded) -> None:
        run = self._run
        passed = {result.command for result in event.results if result.passed}
        self._set(checking=run.checking - {event.number}, passed_checks=run.passed_checks | passed)
        if event.results and not event.smoke:
            self._set(checks=event.results)

    def _record_edit(self, edit: ev.UserEdited) -> None:
        self._set(edited=self._run.edited | {edit.path})
        in_work_tree = (old for old in reversed(self._iterations) if not old.start.lane)
        latest = next(in_work_tree, None)
        if latest and latest.end is None:
            self._change(latest, edits=(*latest.edits, edit))

    def _follow_clock(self, jump: ev.ClockJumped) -> None:
        run = self._run
        self._set(stopped_seconds=run.stopped_seconds + jump.by)
        if run.stopped_at:
            self._set(stopped_at=run.stopped_at + jump.by)
        if run.wait:
            self._set(wait=replace(run.wait, until=run.wait.until + jump.by - jump.slept))

    def _keep_time(self, at: float) -> None:
        run = self._run
        stopped_seconds = run.stopped_seconds
        if run.stopped_at is not None:
            stopped_seconds += max(0, at - run.stopped_at)
        stopped_at = at if run.state in ("paused", "frozen", "waiting") else None
        self._set(stopped_at=stopped_at, stopped_seconds=stopped_seconds, last_event_at=at)

    def _iteration(self, number: int) -> Iteration | None:
        index = self._index(number)
        if index < len(self._iterations) and self._iterations[index].number == number:
            return self._iterations[index]
        return None

    def _change(self, iteration: Iteration, **fields: Any) -> None:
        if self._iteration(
            iteration.number
        ):  # Not in a damaged journal, with numbers out of order.
            self._iterations[self._index(iteration.number)] = replace(iteration, **fields)

    def _index(self, number: int) -> int:
        return bisect_left(self._iterations, number, key=lambda iteration: iteration.number)


def _share_values(event: ev.IterationStarted, last: Iteration) -> ev.IterationStarted:
    """An equal event that reuses the last iteration's objects, to keep a long run small."""
    return replace(
        event,
        directory=_reuse(last.start.directory, event.directory),
        command=_reuse(last.start.command, event.command),
        task=_reuse(last.start.task, event.task),
        before=_reuse(last.end and last.end.after, event.before),
    )


def _reuse(old: _T, new: _T) -> _T:
    return old if old == new else new
