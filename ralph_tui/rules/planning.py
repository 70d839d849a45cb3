"""Whether a planner did its job."""

from ralph_tui.plans.compare import compare
from ralph_tui.plans.model import Plan
from ralph_tui.rules.alerts.facts import titles
from ralph_tui.rules.ending import PlanStatus


def damage(old: Plan | None, new: PlanStatus, splitting: str = "") -> str:
    """How the tasks that were there have suffered. `splitting` is the key of one that may go."""
    if not (old and old.tasks):
        return ""
    if new.plan is None:
        return new.error
    kept = {task.key for task in new.plan.tasks}
    if lost := [task for task in old.tasks if task.key not in kept and task.key != splitting]:
        return f"Tasks that were in the plan are gone: {titles(lost)}."
    change, known = compare(old, new.plan), {task.key for task in old.tasks}
    if flipped := [task for task in change.ticked + change.reopened if task.key in known]:
        return f"The marks of existing tasks were changed: {titles(flipped)}."
    return ""


def objection(old: Plan | None, new: PlanStatus, splitting: str = "") -> str:
    if harm := damage(old, new, splitting):
        return harm
    if new.plan is None:
        return new.error
    if not new.plan.tasks:
        return f"{new.plan.path.name} holds no task in the format that was asked for."
    if old and not compare(old, new.plan).added:
        return f"No open task was added to {new.plan.path.name}."
    return "" if new.plan.open_tasks else f"{new.plan.path.name} holds no open task."
