"""Whether a run has used up its money, tokens or time."""

from collections.abc import Sequence

from ralph_tui.agents.entries import Usage
from ralph_tui.journal.state import Run
from ralph_tui.text import compact, duration, spend


def spent(run: Run, now: float, live: Sequence[Usage] = ()) -> str | None:
    """Which budget is used up, if any. `live` is what open iterations have used so far."""
    limits = run.start
    if limits.max_cost and cost_left(run, live) <= 0:
        return cost_reason(run)
    if limits.max_tokens and run.tokens + sum(used.tokens for used in live) >= limits.max_tokens:
        return f"The budget of {compact(limits.max_tokens)} tokens is used up."
    if limits.max_time and run.seconds(now) >= limits.max_time:
        return f"The time budget of {duration(limits.max_time)} is used up."
    return None


def agent_stopped_short(run: Run) -> bool:
    """True if an agent that was given the rest of the money stopped just before it ran out."""
    if not run.start.max_cost:
        return False
    return any(end.failure and end.failure.kind == "budget" for end in run.ended)


def cost_reason(run: Run) -> str:
    return f"The budget of {spend(run.start.max_cost, 0)} is used up."


def cost_left(run: Run, live: Sequence[Usage] = ()) -> float:
    used = (run.cost_usd or 0) + sum(usage.cost_usd or 0 for usage in live)
    return round(run.start.max_cost - used, 6)


def agent_allowance(run: Run, live: Sequence[Usage] = ()) -> float:
    """The dollars that one agent may spend; 0 is no limit. Lanes get equal shares."""
    if not run.start.max_cost:
        return 0
    return cost_left(run, live) / max(1, run.start.parallel)


def add_usage(earlier: Usage, later: Usage) -> Usage:
    costs = [usage.cost_usd for usage in (earlier, later) if usage.cost_usd is not None]
    return Usage(
        input=earlier.input + later.input,
        cached=earlier.cached + later.cached,
        output=earlier.output + later.output,
        cost_usd=sum(costs) if costs else None,
        context=later.context or earlier.context,
    )
