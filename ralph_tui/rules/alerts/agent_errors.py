"""The alert about an agent that fails, whatever its task."""

from ralph_tui.agents.entries import LOCKED_OUT
from ralph_tui.config.thresholds import Threshold
from ralph_tui.rules.alerts.facts import Facts, Finding, level_at, numbers
from ralph_tui.text import one_line


def agent_error(facts: Facts, limits: Threshold) -> Finding | None:
    """The agent itself keeps failing. A login or billing error is stuck at once."""
    failed = facts.streak(lambda iteration: iteration.failure and not iteration.closed)
    failure = facts.latest.failure
    if not (failed and failure):
        return None
    evidence = f"The agent failed in {numbers(failed)}: {one_line(failure.message)}"
    if limits.stuck and failure.kind in LOCKED_OUT:
        next_move = f"{facts.login_hint} Then resume (space)."
        if failure.kind == "billing":
            next_move = f"Check the account's billing. {next_move}"
        return Finding("stuck", evidence, next_move)
    level = level_at(len(failed), limits)
    if not level:
        return None
    then = "resume (space)" if level == "stuck" else "abort (x) if it will not pass by itself"
    return Finding(level, evidence, f"Read the end of its output for the cause, then {then}.")
