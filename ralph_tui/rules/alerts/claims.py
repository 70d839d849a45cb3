"""Alerts about claims that the evidence does not bear out."""

from ralph_tui.rules.alerts.facts import Facts, Finding
from ralph_tui.setup.thresholds import Threshold
from ralph_tui.text import one_line, plural


def false_completion(facts: Facts, limits: Threshold) -> Finding | None:
    required = facts.standing.required
    if not (limits.warning and facts.latest.claimed and required):
        return None
    still = f"{plural(len(required), 'task')} open, first “{one_line(required[0].title, 80)}”"
    return Finding(
        "warning",
        evidence=f"#{facts.latest.number} claimed completion with {still}.",
        next_move="The claim was ignored, and the run goes on.",
        nudge=f"The last iteration claimed that all is complete, with {still}. Carry on.",
    )
