"""Alerts about iterations that lead nowhere."""

from ralph_tui.rules.alerts.facts import Facts, Finding, level_at, numbers
from ralph_tui.setup.thresholds import Threshold
from ralph_tui.text import one_line


def no_progress(facts: Facts, limits: Threshold) -> Finding | None:
    idle = facts.streak(lambda it: it.verdict == "idle")
    if not (level := level_at(len(idle), limits)):
        return None
    return Finding(
        level,
        evidence=f"{numbers(idle)} changed no work and closed no task.",
        next_move="Read the output, then reword or split the task.",
        nudge="The last iterations changed nothing. Pick one open task and make a real change. "
        "If something blocks you, try another way or another task, and write down why.",
    )


def agent_error(facts: Facts, limits: Threshold) -> Finding | None:
    failed = facts.streak(lambda it: it.failure and not it.closed)
    if not failed or not (failure := facts.latest.failure):
        return None
    evidence = f"The agent failed in {numbers(failed)}: {one_line(failure.message)}"
    if limits.stuck and failure.kind == "auth":
        return Finding("stuck", evidence, facts.login_hint)
    if limits.stuck and failure.kind == "billing":
        return Finding("stuck", evidence, f"Check the account's billing. {facts.login_hint}")
    level = level_at(len(failed), limits)
    return Finding(level, evidence, "Read the end of its output for the cause.") if level else None
