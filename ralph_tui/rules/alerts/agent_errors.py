"""The alert about an agent that fails, whatever its task."""

from ralph_tui.agents.entries import UNAVAILABLE, FailureKind
from ralph_tui.config.thresholds import Threshold
from ralph_tui.journal.events import IterationEnded
from ralph_tui.rules.alerts.facts import Facts, Finding, level_at, numbers
from ralph_tui.rules.verdict import was_cut_off_at_work
from ralph_tui.text import one_line


def agent_error(facts: Facts, limits: Threshold) -> Finding | None:
    """The agent itself keeps failing. One that cannot work at all is stuck at once."""
    failed = facts.streak(_failed)
    failure = facts.latest.failure
    if not (failed and failure):
        return None
    evidence = f"The agent failed in {numbers(failed)}: {one_line(failure.message)}"
    if limits.stuck and failure.kind in UNAVAILABLE:
        fix = _how_to_fix(failure.kind, facts.login_hint)
        return Finding("stuck", evidence, f"{fix} Then resume (space).")
    level = level_at(len(failed), limits)
    if not level:
        return None
    if failure.kind == "context":
        return Finding(level, evidence, "Split the task (v), or shorten the prompt.")
    then = "resume (space)" if level == "stuck" else "abort (x) if it will not pass by itself"
    return Finding(level, evidence, f"Read the end of its output for the cause, then {then}.")


def _failed(iteration: IterationEnded) -> bool:
    return bool(iteration.failure) and not (iteration.closed or was_cut_off_at_work(iteration))


def _how_to_fix(kind: FailureKind, login_hint: str) -> str:
    fixes = {
        "billing": f"Check the account's billing, and that its plan covers the model. {login_hint}",
        "limit": "Check the account's limits, or choose another model.",
        "overloaded": "Check the provider's status page, or choose another model.",
        "network": "Check the network, and any proxy.",
    }
    return fixes.get(kind, login_hint)
