"""Whether a run has used up its money, tokens or time."""

from collections.abc import Sequence

from msgspec import Struct

from ralph_tui.agents.entries import Usage
from ralph_tui.agents.spend import total
from ralph_tui.journal.state import Run
from ralph_tui.text import compact, dollars, duration


class Limit(Struct, frozen=True):
    """A budget or the iteration limit, once it is reached."""

    key: str  # in the config
    reason: str


def spent(run: Run, now: float, live: Sequence[Usage] = ()) -> Limit | None:
    """Which budget is used up, if any. `live` is what open iterations have used so far."""
    limits = run.settings
    if limits.max_cost and cost_left(run, live) <= 0:
        return cost_limit(run)
    if limits.max_tokens and total([run.usage, *live]).tokens >= limits.max_tokens:
        return Limit("max_tokens", f"The budget of {compact(limits.max_tokens)} tokens is used up.")
    if limits.max_time and run.seconds(now) >= limits.max_time:
        return Limit("max_time", f"The time budget of {duration(limits.max_time)} is used up.")
    return None


def agent_stopped_short(run: Run) -> bool:
    """True if an agent that was given the rest of the money stopped just before it ran out."""
    if not run.settings.max_cost:
        return False
    failures = (each.end.failure for each in run.iterations[run.budget_from :] if each.end)
    return any(failure and failure.kind == "budget" for failure in failures)


def cost_limit(run: Run) -> Limit:
    return Limit("max_cost", f"The budget of {dollars(run.settings.max_cost)} is used up.")


def cost_left(run: Run, live: Sequence[Usage] = ()) -> float:
    used = _dollars_used(total([run.usage, *live]))
    return round(run.settings.max_cost - used, 6)


def agent_allowance(run: Run, live: Sequence[Usage] = ()) -> float:
    """The dollars that one agent may spend; 0 is no limit. Lanes get equal shares."""
    if not run.settings.max_cost:
        return 0
    return cost_left(run, live) / max(1, run.start.parallel)


def blind_spot(run: Run, usage: Usage) -> str | None:
    """Why a budget may not have seen all that an iteration spent."""
    if run.settings.max_cost and usage.tokens and not _dollars_used(run.usage):
        return "The agent reports no cost for this model, so --max-cost cannot stop it."
    if usage.incomplete and (run.settings.max_cost or run.settings.max_tokens):
        return "The agent did not report all that it used, so the budget may be exceeded."
    return None


def _dollars_used(usage: Usage) -> float:
    """Tokens with no price count at the average price of the others."""
    priced = usage.tokens - usage.unpriced
    if priced <= 0:
        return usage.dollars
    return usage.dollars * usage.tokens / priced
