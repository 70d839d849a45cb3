"""The alert that a person is needed: only their tasks are left, or the agent is blocked."""

import time

from ralph_tui.config.thresholds import Threshold
from ralph_tui.journal.events import Alert, IterationEnded
from ralph_tui.rules.alerts.facts import Facts, Finding, level_at, titles
from ralph_tui.rules.ending import End

NEEDS_YOU = "needs-you"
_TASKS_KEPT = 100


def needs_you(facts: Facts, limits: Threshold) -> Finding | None:
    return _blocked(facts, limits) or _closed_persons_task(facts, limits)


def _blocked(facts: Facts, limits: Threshold) -> Finding | None:
    """An idle iteration ended on the promise for being blocked."""

    def gave_up(iteration: IterationEnded) -> bool:
        return bool(iteration.blocked) and not (iteration.work_files or iteration.closed)

    level = level_at(len(facts.streak(gave_up)), limits)
    if not level or facts.finished:
        return None
    latest = facts.latest
    return Finding(
        level,
        evidence=f"#{latest.number} needs you, since {_clock(facts.now)}: “{latest.blocked}”",
        next_move="Provide what it needs or answer in a note (n), then resume (space).",
        nudge=f"The last iteration said that it was blocked: “{latest.blocked}” See whether that "
        "still holds.",
    )


def _closed_persons_task(facts: Facts, limits: Threshold) -> Finding | None:
    """An iteration closed a task that it was told to leave."""
    closed = (*facts.plan_change.ticked, *facts.plan_change.vanished)
    keys = {task.key for task in facts.latest.closed}
    ticked = [task for task in closed if task.needs_person and task.key in keys]
    if not (ticked and limits.warning):
        return None
    return Finding(
        "warning",
        evidence=f"#{facts.latest.number} closed {titles(ticked)}, which is marked for a person.",
        next_move="Unless you did that task, undo (u) or reopen it (e).",
    )


def only_persons_tasks(ending: End, now: float) -> Alert:
    """For a run that has nothing left to hand out, and tasks that wait for a person."""
    tasks = ending.persons_tasks
    them = "it" if len(tasks) == 1 else "them"
    return Alert(
        NEEDS_YOU,
        "stuck",
        evidence=f"The run needs you, since {_clock(now)}. {ending.reason}",
        next_move=f"Do {them} and tick {them} in the plan (D), or take the mark off (e).",
        persons_tasks=tasks[:_TASKS_KEPT],
    )


def _clock(at: float) -> str:
    return time.strftime("%a %H:%M", time.localtime(at))
