"""Alerts about iterations that lead nowhere: they are idle, or close no task."""

from itertools import dropwhile

from ralph_tui.config.thresholds import Threshold
from ralph_tui.journal.events import IterationEnded
from ralph_tui.plans.model import Plan
from ralph_tui.rules.alerts.circling import is_churn
from ralph_tui.rules.alerts.facts import Facts, Finding, level_at, numbers
from ralph_tui.rules.skipping import mentions


def no_progress(facts: Facts, limits: Threshold) -> Finding | None:
    """Iterations in a row changed no work. Failures, churn and re-ticks do not end the streak."""

    def fruitless(iteration: IterationEnded) -> bool:
        return (not iteration.work_files or is_churn(facts.history, iteration)) and not (
            facts.gained(iteration) or iteration.recorded
        )

    streak = facts.streak(fruitless)
    idle = [
        iteration
        for iteration in streak
        if not (iteration.failure or iteration.work_files or iteration.closed)
    ]
    level = level_at(len(streak), limits)
    if not (idle and level) or facts.latest.closed:
        return None
    if level == "warning" and len(idle) < limits.warning:
        return None
    evidence = f"{numbers(streak)} changed no work and closed no task"
    if len(idle) < len(streak):
        evidence += " that counts"
    return Finding(
        level,
        evidence=f"{evidence}.",
        next_move="Read the output, then leave a note (n), or reword or split the task (e).",
        nudge="The last iterations changed nothing. Pick one open task and make a real change. "
        "If something blocks you, try another way or another task, and write down why.",
    )


def task_overrun(facts: Facts, limits: Threshold) -> Finding | None:
    """Iterations keep changing the work and close no task. Work that the plan records is enough."""
    if not facts.standing.expected or facts.latest.closed:
        return None
    since = facts.streak(lambda iteration: not (facts.gained(iteration) or iteration.recorded))
    attempts = list(dropwhile(lambda iteration: not iteration.work_files, since))
    attempts = _at_the_latest_task(attempts, facts.standing.plan)
    working = sum(bool(iteration.work_files) for iteration in attempts)
    level = level_at(len(attempts), limits)
    if not level or (level == "warning" and working < limits.warning):
        return None
    return Finding(
        level,
        evidence=f"{numbers(attempts)} changed work and closed no new task.",
        next_move="Have the planner split the task (v), or say in a note (n) what is enough.",
        nudge=f"{len(attempts)} iterations have closed no task. Finish the one in hand and mark "
        "it done, or split it into smaller tasks in the plan.",
    )


def _at_the_latest_task(attempts: list[IterationEnded], plan: Plan | None) -> list[IterationEnded]:
    """The attempts since the commits last moved on to a task that they had not named before.

    Some agents finish one task after another, and tick them all later.
    """
    open_tasks = plan.open_tasks if plan else []
    named: set[str] = set()
    start = 0
    for index, attempt in enumerate(attempts):
        subjects = "\n".join(commit.subject for commit in attempt.commits).lower()
        keys = {task.key for task in open_tasks if mentions(subjects, task)}
        if named and keys - named and attempt.work_files:
            start = index
        named |= keys
    return attempts[start:]
