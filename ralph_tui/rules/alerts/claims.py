"""Alerts about claims that the evidence does not bear out, and plans bent to fit the work."""

from ralph_tui.config.thresholds import Threshold
from ralph_tui.journal.events import Level
from ralph_tui.rules.alerts.facts import Facts, Finding, level_at, numbers, paths, titles
from ralph_tui.text import one_line, plural


def false_completion(facts: Facts, limits: Threshold) -> Finding | None:
    """The agent gave the sentinel with a task open or a check failing."""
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


def plan_changed(facts: Facts, limits: Threshold) -> Finding | None:
    """Open tasks were removed. It is serious if that leaves the loop nothing to do."""
    if not (facts.standing.expected and facts.had_tasks):
        return None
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


def _lost_plan(facts: Facts) -> str | None:
    plan = facts.standing.plan
    if plan is None:
        return f"left the plan unreadable: {one_line(facts.standing.error).rstrip('.')}"
    if not plan.tasks:
        return "left the plan with no tasks"
    return None


def _finished_by_removal(facts: Facts) -> str | None:
    vanished = [
        task for task in facts.plan_change.vanished if task.key not in facts.standing.may_stay_open
    ]
    # With work done, one task may be deleted as finished, and any may be reworded as it is ticked.
    explained = max(1, facts.born_done) if facts.latest.work_files else 0
    if facts.standing.required or len(vanished) <= explained:
        return None
    return f"finished the plan only by removing open tasks: {titles(vanished)}"


def _only_set_aside(facts: Facts) -> str | None:
    required = facts.standing.required
    if not required or not all(task.aside for task in required):
        return None
    return f"left only tasks that the agent itself set aside: {titles(required)}"


def _removed_tasks(facts: Facts) -> str | None:
    change = facts.plan_change
    gone = len(change.vanished)
    lost = gone - len(change.added) - facts.born_done
    pruned_as_finished = lost == 1 and facts.latest.work_files and not change.ticked
    if lost > 0 and not pruned_as_finished:
        return f"removed open tasks from the plan: {titles(change.vanished)}"
    if gone > 1 and gone * 2 > facts.open_before:
        return f"rewrote the plan, dropping {titles(change.vanished)}"
    return None
