"""Alerts about claims that the evidence does not bear out."""

from ralph_tui.config.thresholds import Threshold
from ralph_tui.rules.alerts.facts import Facts, Finding, paths, titles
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
