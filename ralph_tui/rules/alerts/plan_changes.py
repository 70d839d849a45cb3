"""The alert about a plan that was lost, or bent to fit the work."""

from ralph_tui.config.thresholds import Threshold
from ralph_tui.journal.events import Level
from ralph_tui.plans.formats import FORMATS
from ralph_tui.plans.model import Task
from ralph_tui.rules.alerts.facts import Facts, Finding, titles
from ralph_tui.text import one_line


def plan_changed(facts: Facts, limits: Threshold) -> Finding | None:
    """Open tasks were removed. It is serious if that leaves the loop nothing to do."""
    if not (facts.standing.expected and facts.had_tasks):
        return None
    if facts.standing.broken:
        return _broken_plan(facts, limits)
    level: Level = "warning"
    next_move = "Undo it (u), or fix the plan (e)."
    seen = _lost_plan(facts) or _finished_by_removal(facts) or _only_set_aside(facts)
    if seen:
        next_move += " If the change is right, resume (space)."
        if limits.stuck:
            level = "stuck"
    elif limits.warning:
        seen = _removed_tasks(facts)
    if not seen:
        return None
    return Finding(
        level,
        evidence=f"#{facts.latest.number} {seen}.",
        next_move=next_move,
        nudge=f"The last iteration {seen}. Put back every task that is not finished, and mark "
        "finished ones instead of deleting them.",
    )


def _broken_plan(facts: Facts, limits: Threshold) -> Finding | None:
    """The agent gets one iteration to repair it. The prompt has the error, so no nudge does."""
    number, error = facts.latest.number, one_line(facts.standing.error)
    if facts.plan_was_broken:
        level: Level = "stuck" if limits.stuck else "warning"
        evidence = f"#{number} did not repair the plan: {error}"
        return Finding(level, evidence, "Fix the plan (e), then resume (space).")
    if not limits.warning:
        return None
    evidence = f"#{number} left the plan unreadable: {error}"
    return Finding("warning", evidence, "The next iteration is told to repair it, or you can (e).")


def _lost_plan(facts: Facts) -> str | None:
    plan = facts.standing.plan
    if plan is None:
        return f"removed the plan: {one_line(facts.standing.error).rstrip('.')}"
    if not plan.tasks:
        return "left the plan with no tasks"
    return None


def _gone(facts: Facts) -> list[Task]:
    change = facts.plan_change
    return [*change.vanished, *(task for task in change.ticked if task.only_left)]


def _may_have_pruned(facts: Facts) -> bool:
    plan = facts.standing.plan
    return bool(facts.latest.work_files and plan and FORMATS[plan.kind].gone_means_closed)


def _finished_by_removal(facts: Facts) -> str | None:
    vanished = [task for task in _gone(facts) if task.key not in facts.standing.may_stay_open]
    # With work done, one task may be deleted as finished, and any may be reworded as it is ticked.
    explained = max(1, facts.born_done) if _may_have_pruned(facts) else 0
    if facts.standing.required_of_agents or len(vanished) <= explained:
        return None
    return f"finished the plan only by removing open tasks: {titles(vanished)}"


def _only_set_aside(facts: Facts) -> str | None:
    required = facts.standing.required_of_agents
    if not required or not all(task.aside for task in required):
        return None
    return f"left only tasks that the agent itself set aside: {titles(required)}"


def _removed_tasks(facts: Facts) -> str | None:
    change, vanished = facts.plan_change, _gone(facts)
    gone = len(vanished)
    lost = gone - len(change.added) - facts.born_done
    ticked = [task for task in change.ticked if not task.only_left]
    pruned_as_finished = lost == 1 and _may_have_pruned(facts) and not ticked
    if lost > 0 and not pruned_as_finished:
        return f"removed open tasks from the plan: {titles(vanished)}"
    if gone > 1 and gone * 2 > facts.open_before:
        return f"rewrote the plan, dropping {titles(vanished)}"
    return None
