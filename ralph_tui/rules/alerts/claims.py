"""Alerts about claims that the evidence does not bear out."""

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
