"""Decides what a run does next: start, pause, wait, escalate, skip or end, in every mode."""

from typing import Literal

from msgspec import Struct

from ralph_tui.config.options import Options
from ralph_tui.journal.events import Alert, Stage, TaskProgress, TaskRef
from ralph_tui.journal.state import Run
from ralph_tui.plans.model import Plan
from ralph_tui.rules import budget
from ralph_tui.rules.alerts.needs_you import only_persons_tasks
from ralph_tui.rules.ending import End, at_limit, when_stuck
from ralph_tui.rules.escalation import may_escalate
from ralph_tui.rules.retry import retry_for
from ralph_tui.rules.skipping import StuckTask, may_skip, no_task_is_to_blame
from ralph_tui.text import one_line, plural

WorkKind = Literal["build", "plan", "smoke", "review", "merge"]

_KIND_OF_STAGE: dict[Stage, WorkKind] = {
    "build": "build",
    "fix": "build",
    "smoke": "smoke",
    "review": "review",
}


class Work(Struct, frozen=True):
    """One step that a mode could take: an iteration, or a stage of the gate."""

    kind: WorkKind
    task: TaskRef | None = None
    lane: int = 0  # 0 is the user's work tree
    progress: TaskProgress | None = None  # of a task that has a branch already
    preparatory: bool = False  # it only leads up to the first round, and uses up no `step`

    @classmethod
    def next_stage(cls, progress: TaskProgress, lane: int) -> "Work":
        kind = _KIND_OF_STAGE.get(progress.stage, "merge")
        return cls(kind, progress.task, lane, progress)


class Backlog(Struct, frozen=True, kw_only=True):
    """What a mode has to offer at this moment."""

    ready: tuple[Work, ...] = ()  # the most urgent first
    stuck: tuple[StuckTask, ...] = ()
    ending: End | None = None  # how the run ends, given once nothing is ready, stuck or busy
    plan: Plan | None = None


class Busy(Struct, frozen=True):
    """Work that has been started, or is waiting out the delay."""

    work: Work
    after: int  # the number of the run's last iteration at that time


class Conditions(Struct, frozen=True, kw_only=True):
    """What the scheduler knows beyond the journal."""

    now: float
    busy: tuple[Busy, ...] = ()
    aborted: str | None = None  # the reason
    finishing: str | None = None  # why the run is to end after this iteration
    just_resumed: bool = False  # one round may start, even if the next pause is asked for already
    delayed_lanes: frozenset[int] = frozenset()  # those that have just waited out the delay
    paused_after: bool = False  # --pause-after has had its turn
    watched: bool = False  # a dashboard is attached


class Start(Struct, frozen=True):
    work: Work


class Pause(Struct, frozen=True):
    """Start nothing more, and stand still once the busy work is done."""

    reason: str = ""
    breakpoint: TaskRef | None = None  # the one that was reached; it fires only once
    stuck: bool = False
    limit: str = ""  # the config key of the one that the user is asked to raise


class Wait(Struct, frozen=True):
    """Wait out the delay before some work. With no work: wait for busy work to finish."""

    before: Work | None = None
    seconds: float = 0


class Skip(Struct, frozen=True):
    stuck: StuckTask


class Escalate(Struct, frozen=True):
    stuck: StuckTask


class RaiseAlert(Struct, frozen=True):
    """Say why the run is stuck, when no iteration or held task has said so."""

    alert: Alert


NextStep = Start | Pause | Wait | Escalate | Skip | RaiseAlert | End


def next_step(run: Run, options: Options, backlog: Backlog, conditions: Conditions) -> NextStep:
    if conditions.aborted:
        return Wait() if conditions.busy else End("aborted", conditions.aborted)

    halted = conditions.finishing or _is_halted(run, options)
    if not conditions.finishing:
        for stuck in backlog.stuck:
            if may_escalate(run, options, stuck) and not _limit_for(Work("build"), run, conditions):
                return Escalate(stuck)
            if may_skip(run, options, stuck):
                return Skip(stuck)

    allowed = [work for work in backlog.ready if not _limit_for(work, run, conditions)]
    for work in allowed:
        # With no review to read first, a merge is the end of its iteration.
        if work.kind == "merge" and options.review is None:
            return Start(work)
    if allowed and not halted:
        return _start_or_hold_back(allowed[0], run, options, conditions)

    if conditions.busy:
        return Wait()
    return _when_idle(run, backlog, conditions)


def pause_after_is_due(run: Run, options: Options, conditions: Conditions) -> bool:
    return not conditions.paused_after and 0 < options.pause_after <= _builds(run, conditions)


def _is_halted(run: Run, options: Options) -> bool:
    """Being stuck stops everything, except that lanes go on beside a task that is to blame."""
    if not run.stuck:
        return False
    return not options.parallel or no_task_is_to_blame(run)


def _limit_for(work: Work, run: Run, conditions: Conditions) -> budget.Limit | None:
    """The limit that forbids this work. Reviews count only toward budgets, and merges are free."""
    if work.kind in ("smoke", "merge"):
        return None
    if limit := budget.spent(run, conditions.now):
        return limit
    if work.kind == "review":
        return None
    if budget.agent_stopped_short(run):
        return budget.cost_limit(run)
    if 0 < run.max_iterations <= _builds(run, conditions):
        reason = f"The limit of {plural(run.max_iterations, 'iteration')} is reached."
        return budget.Limit("max_iterations", reason)
    return None


def _builds(run: Run, conditions: Conditions) -> int:
    """The builds that have begun, and those that are about to."""
    about_to_begin = 0
    for busy in conditions.busy:
        last = run.last_in_lane(busy.work.lane)
        has_begun = last is not None and last.number > busy.after
        if busy.work.kind == "build" and not has_begun:
            about_to_begin += 1
    return run.builds + about_to_begin


def _start_or_hold_back(work: Work, run: Run, options: Options, conditions: Conditions) -> NextStep:
    delayed = work.lane in conditions.delayed_lanes
    if retry_for(run, work.task) and work.kind != "plan":  # The user has just asked for it.
        return Start(work)
    had_a_break = conditions.just_resumed or delayed
    if reached := _breakpoint_before(work, run):
        return Pause(f"breakpoint before “{one_line(reached.title, 80)}”", reached)
    if run.pause and not had_a_break:
        return Wait() if conditions.busy else Pause(run.pause_reason)
    if pause_after_is_due(run, options, conditions):
        return Pause(f"after {plural(_builds(run, conditions), 'iteration')}, as you asked")
    if run.wait and not delayed:  # Another lane is waiting, perhaps on a usage limit.
        return Wait()
    if work.kind == "build" and options.delay and not had_a_break and _has_built(work.lane, run):
        return Wait(work, options.delay)
    return Start(work)


def _has_built(lane: int, run: Run) -> bool:
    return any(old.start.lane == lane and old.start.role == "build" for old in run.iterations)


def _breakpoint_before(work: Work, run: Run) -> TaskRef | None:
    if work.kind != "build" or work.task is None:
        return None
    task = work.task
    return next((marked for marked in run.breakpoints if marked.names(task.key, task.title)), None)


def _when_idle(run: Run, backlog: Backlog, conditions: Conditions) -> NextStep:
    """Nothing is busy, and nothing may start."""
    if run.stuck or backlog.stuck:
        nobody_to_ask = run.start.headless or conditions.finishing
        if nobody_to_ask:
            return when_stuck(run, backlog.plan, backlog.stuck)
        return Pause("stuck", stuck=True)
    if backlog.ending and backlog.ending.persons_tasks:
        return RaiseAlert(only_persons_tasks(backlog.ending, conditions.now))
    if backlog.ending:
        return backlog.ending
    for work in backlog.ready:
        if limit := _limit_for(work, run, conditions):
            if _may_ask_about_limit(run, conditions):
                return Pause(limit.reason, limit=limit.key)
            return at_limit(run, backlog.plan, limit.reason)
    return End("aborted", conditions.finishing or "")


def _may_ask_about_limit(run: Run, conditions: Conditions) -> bool:
    start = run.start
    is_meant_to_end = start.headless or start.once or start.planning or conditions.finishing
    return conditions.watched and not is_meant_to_end
