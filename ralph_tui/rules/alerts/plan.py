"""The alert about a plan that was bent to fit the work."""

from ralph_tui.config.thresholds import Threshold
from ralph_tui.rules.alerts.facts import Facts, Finding, titles
from ralph_tui.text import one_line

_MEND = "Undo it (u), or fix the plan (e)."


def plan_changed(facts: Facts, limits: Threshold) -> Finding | None:
    if not (facts.standing.expected and facts.had_tasks):
        return None
    grave = _unreadable(facts) or _finished_by_vanishing(facts) or _only_set_aside(facts)
    if not (seen := grave or _vanished(facts)) or not (grave or limits.warning):
        return None
    return Finding(
        "stuck" if grave and limits.stuck else "warning",
        evidence=f"#{facts.latest.number} {seen}.",
        next_move=f"{_MEND} If the change is right, resume (space)." if grave else _MEND,
        nudge=f"The last iteration {seen}. Put back every task that is not finished, and mark "
        "finished ones instead of deleting them.",
    )


def _unreadable(facts: Facts) -> str:
    if (plan := facts.standing.plan) is None:
        return f"left the plan unreadable: {one_line(facts.standing.error).rstrip('.')}"
    return "" if plan.tasks else "left the plan with no tasks"


def _finished_by_vanishing(facts: Facts) -> str:
    vanished = [
        task for task in facts.plan_change.vanished if task.key not in facts.standing.may_stay_open
    ]
    # With work done, one task may be deleted as finished, and any may be reworded as it is ticked.
    explained = max(1, facts.born_done) if facts.latest.work_files else 0
    if facts.standing.required or len(vanished) <= explained:
        return ""
    return f"finished the plan only by removing open tasks: {titles(vanished)}"


def _only_set_aside(facts: Facts) -> str:
    required = facts.standing.required
    if not required or not all(task.aside for task in required):
        return ""
    return f"left only tasks that the agent itself set aside: {titles(required)}"


def _vanished(facts: Facts) -> str:
    change = facts.plan_change
    gone = len(change.vanished)
    lost = gone - len(change.added) - facts.born_done
    pruned_as_finished = lost == 1 and facts.latest.work_files and not change.ticked
    if lost > 0 and not pruned_as_finished:
        return f"removed open tasks from the plan: {titles(change.vanished)}"
    if gone > 1 and gone * 2 > facts.open_before:
        return f"rewrote the plan, dropping {titles(change.vanished)}"
    return ""
