"""Whether a run has used up its money, tokens or time."""

from collections.abc import Sequence

from ralph_tui.agents.entries import Usage
from ralph_tui.agents.spend import total
from ralph_tui.journal.state import Run
from ralph_tui.text import compact, dollars, duration


def spent(run: Run, now: float, live: Sequence[Usage] = ()) -> str | None:
    """Which budget is used up, if any. `live` is what open iterations have used so far."""
    limits = run.start
    if limits.max_cost and cost_left(run, live) <= 0:
        return cost_reason(run)
    if limits.max_tokens and total([run.usage, *live]).tokens >= limits.max_tokens:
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
    return f"The budget of {dollars(run.start.max_cost)} is used up."


def cost_left(run: Run, live: Sequence[Usage] = ()) -> float:
    used = _dollars_used(total([run.usage, *live]))
    return round(run.start.max_cost - used, 6)


def agent_allowance(run: Run, live: Sequence[Usage] = ()) -> float:
    """The dollars that one agent may spend; 0 is no limit. Lanes get equal shares."""
    if not run.start.max_cost:
        return 0
    return cost_left(run, live) / max(1, run.start.parallel)


def blind_spot(run: Run, usage: Usage) -> str | None:
    """Why a budget may not have seen all that an iteration spent."""
    if run.start.max_cost and usage.tokens and not _dollars_used(run.usage):
        return "The agent reports no cost for this model, so --max-cost cannot stop it."
    if usage.incomplete and (run.start.max_cost or run.start.max_tokens):
        return "The agent did not report all that it used, so the budget may be exceeded."
    return None


def _dollars_used(usage: Usage) -> float:
    """Tokens with no price count at the average price of the others."""
    priced = usage.tokens - usage.unpriced
    if priced <= 0:
        return usage.dollars
    return usage.dollars * usage.tokens / priced
