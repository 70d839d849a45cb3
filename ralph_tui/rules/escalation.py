"""Which stuck tasks go to the agent of `--escalate`, and for how long."""

from ralph_tui.config.options import Options
from ralph_tui.journal.events import TaskEscalated, TaskProgress
from ralph_tui.journal.state import Run
from ralph_tui.plans.model import Plan
from ralph_tui.rules.alerts.needs_you import NEEDS_YOU
from ralph_tui.rules.queries import find_task
from ralph_tui.rules.skipping import StuckTask, task_is_to_blame


def may_escalate(run: Run, options: Options, stuck: StuckTask) -> bool:
    """Once for each task, and only if a better agent could help."""
    if not options.escalate or any(old.task.key == stuck.task.key for old in run.escalated):
        return False
    if stuck.held and not stuck.held.agent_failed:
        return False
    if not (stuck.attempts and task_is_to_blame(run, stuck)):
        return False
    last = stuck.attempts[-1]
    is_blocked = last.end and last.end.blocked
    return not (is_blocked or any(alert.kind == NEEDS_YOU for alert in last.alerts))


def escalation_of(run: Run, options: Options, stuck: StuckTask) -> TaskEscalated:
    why = stuck.held.why_held if stuck.held else " ".join(alert.evidence for alert in run.stuck)
    return TaskEscalated(task=stuck.task, agent=options.escalate, why=why)


def escalation_for(
    run: Run, plan: Plan | None, progress: TaskProgress | None
) -> TaskEscalated | None:
    """The escalation under which the next build runs. `progress` is its task's branch, if any."""
    if not run.settings.escalate:
        return None
    for escalated in run.escalating:
        if progress:
            applies = escalated.task.key == progress.task.key
        else:  # It may be ticked, and have broken a check. Or the user has settled it.
            task = find_task(plan, escalated.task)
            is_open = task is not None and not (task.done or task.aside)
            applies = is_open or any(check.broken for check in run.checks)
        if applies:
            return escalated
    return None
