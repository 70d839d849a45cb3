"""The alert about an agent that fails, whatever its task."""

from collections.abc import Sequence

from ralph_tui.agents.entries import UNAVAILABLE, Failure, FailureKind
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
    if finding := unavailable(failed, limits, facts.login_hint):
        return finding
    evidence = _evidence(failed, failure)
    level = level_at(len(failed), limits)
    if not level:
        return None
    if failure.kind == "context":
        return Finding(level, evidence, "Split the task (v), or shorten the prompt.")
    then = "resume (space)" if level == "stuck" else "abort (x) if it will not pass by itself"
    return Finding(level, evidence, f"Read the end of its output for the cause, then {then}.")


def unavailable(
    failed: Sequence[IterationEnded], limits: Threshold, login_hint: str
) -> Finding | None:
    """The last of these iterations, of any role, shows that the agent cannot work at all."""
    failure = failed[-1].failure
    if not (limits.stuck and failure and failure.kind in UNAVAILABLE):
        return None
    fix = _how_to_fix(failure.kind, login_hint)
    return Finding("stuck", _evidence(failed, failure), f"{fix} Then resume (space).")


def _evidence(failed: Sequence[IterationEnded], failure: Failure) -> str:
    return f"The agent failed in {numbers(failed)}: {one_line(failure.message)}"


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
