"""Alerts about claims that the evidence does not bear out."""

from ralph_tui.config.thresholds import Threshold
from ralph_tui.rules.alerts.facts import Facts, Finding, level_at, numbers, paths, titles
from ralph_tui.text import one_line, plural


def false_completion(facts: Facts, limits: Threshold) -> Finding | None:
    """The agent gave the sentinel with a task open or a check failing."""
    if not facts.latest.claimed:
        return None
    if required := facts.standing.required_of_agents:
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
    """Tasks were closed with no work changed."""
    latest = facts.latest
    if latest.work_files or not latest.closed:
        return None
    without_work = facts.streak(lambda iteration: not iteration.work_files)
    ticked = [task for iteration in without_work for task in iteration.closed]
    before = facts.history[: -len(without_work)]
    follows_unticked_work = facts.takes_over or (before and not before[-1].closed)
    if follows_unticked_work and len(ticked) == 1:
        return None
    level = level_at(len(ticked), limits)
    if not level:
        return None
    ticking = numbers([iteration for iteration in without_work if iteration.closed])
    return Finding(
        level,
        evidence=f"{ticking} closed {titles(ticked)} with no work changed.",
        next_move="If the work is not there, undo (u) or reopen the task (e).",
        nudge=f"{titles(latest.closed)} was closed with no file changed. If the work is not "
        "really there, reopen it and do it.",
    )


def uncommitted(facts: Facts, limits: Threshold) -> Finding | None:
    """A task was closed, and its work was not committed."""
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


def ignored_committed(facts: Facts, limits: Threshold) -> Finding | None:
    """A file that the user kept out of git, such as `.env`, was committed."""
    if not facts.ignored_committed:
        return None
    names, number = paths(facts.ignored_committed), facts.latest.number
    return Finding(
        "warning",
        evidence=f"#{number} committed {names}, which you had git ignore.",
        next_move="Take it out of that commit before you push: a revert leaves it in the history.",
        nudge=f"The last iteration committed {names}, which the user had git ignore. Untrack it "
        "with `git rm --cached`, leave it on disk, and have git ignore it again.",
        file=facts.ignored_committed[0],
    )
