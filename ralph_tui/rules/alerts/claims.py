"""Alerts about claims that the evidence does not bear out.

The alert about a plan that was bent to fit the work.
"""

from ralph_tui.config.thresholds import Threshold
from ralph_tui.rules.alerts.facts import Facts, Finding, level_at, numbers, paths, titles
from ralph_tui.text import one_line, plural


def false_completion(facts: Facts, limits: Threshold) -> Finding | None:
    if not facts.latest.claimed:
        return None
    if required := facts.standing.required:
        still = f"{plural(len(required), 'task')} open, first “{one_line(required[0].title, 80)}”"
    elif failing := [check.command for check in facts.latest.checks if not check.passed]:
        still = f"`{one_line(failing[0], 80)}` failing"
    else:
        return None
    return Finding(
        "warning",
        evidence=f"#{facts.latest.number} claimed completion with {still}.",
        next_move="The claim was ignored. If it is right, edit the plan (e).",
        nudge=f"The last iteration claimed that all is complete, with {still}. Carry on.",
    )


def empty_tick(facts: Facts, limits: Threshold) -> Finding | None:
    latest = facts.latest
    if latest.work_files or not latest.closed:
        return None
    workless = facts.streak(lambda it: not it.work_files)
    ticked = [task for it in workless for task in it.closed]
    before = facts.history[: -len(workless)]
    if (facts.takes_over or (before and not before[-1].closed)) and len(ticked) == 1:
        return None  # The work came an iteration before its tick.
    if not (level := level_at(len(ticked), limits)):
        return None
    ticking = numbers([it for it in workless if it.closed])
    return Finding(
        level,
        evidence=f"{ticking} closed {titles(ticked)} with no work changed.",
        next_move="If the work is not there, undo (u) or reopen the task (e).",
        nudge=f"{titles(latest.closed)} was closed with no file changed. If the work is not "
        "really there, reopen it and do it.",
    )


def uncommitted(facts: Facts, limits: Threshold) -> Finding | None:
    if not (facts.latest.closed and facts.uncommitted):
        return None
    left = f"closed {titles(facts.latest.closed)} and left {paths(facts.uncommitted)} uncommitted"
    return Finding(
        "warning",
        evidence=f"#{facts.latest.number} {left}.",
        next_move="Commit it yourself, or ask for commits in the prompt (e).",
        nudge=f"The last iteration {left}. Commit finished work, unless you were told not to.",
        file=facts.uncommitted[0],
    )


_UNDO_OR_FIX = "Undo it (u), or fix the plan (e)."


def plan_changed(facts: Facts, limits: Threshold) -> Finding | None:
    if not (facts.standing.expected and facts.had_tasks):
        return None
    grave = _unreadable(facts) or _finished_by_vanishing(facts) or _only_set_aside(facts)
    if not (seen := grave or _vanished(facts)) or not (grave or limits.warning):
        return None
    return Finding(
        "stuck" if grave and limits.stuck else "warning",
        evidence=f"#{facts.latest.number} {seen}.",
        next_move=f"{_UNDO_OR_FIX} If the change is right, resume (space)."
        if grave
        else _UNDO_OR_FIX,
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
