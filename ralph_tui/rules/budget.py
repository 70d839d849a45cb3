"""Whether a run has used up its money, tokens or time, and how long a limit is waited out."""

from collections.abc import Sequence

from ralph_tui.agents.entries import Failure, Usage
from ralph_tui.journal.state import Run
from ralph_tui.text import compact, duration, spend

_FIRST_BACKOFF_SECONDS = 10
_LONGEST_BACKOFF_SECONDS = 900
_RESET_MARGIN_SECONDS = 2


def spent(run: Run, now: float, live: Sequence[Usage] = ()) -> str:
    """Which budget is used up, or nothing. `live` is what open iterations have used so far."""
    limits = run.start
    if limits.max_cost and cost_left(run, live) <= 0:
        return cost_reason(run)
    if limits.max_tokens and run.tokens + sum(used.tokens for used in live) >= limits.max_tokens:
        return f"The budget of {compact(limits.max_tokens)} tokens is used up."
    if limits.max_time and run.seconds(now) >= limits.max_time:
        return f"The time budget of {duration(limits.max_time)} is used up."
    return ""


def agent_kept_it(run: Run) -> bool:
    """An agent that was given what was left of the money stopped just short of it."""
    failures = (end.failure for end in run.ended) if run.start.max_cost else ()
    return any(failure and failure.kind == "budget" for failure in failures)


def cost_reason(run: Run) -> str:
    return f"The budget of {spend(run.start.max_cost, 0)} is used up."


def cost_left(run: Run, live: Sequence[Usage] = ()) -> float:
    used = (run.cost_usd or 0) + sum(usage.cost_usd or 0 for usage in live)
    return round(run.start.max_cost - used, 6)


def added(earlier: Usage, later: Usage) -> Usage:
    costs = [usage.cost_usd for usage in (earlier, later) if usage.cost_usd is not None]
    return Usage(
        input=earlier.input + later.input,
        cached=earlier.cached + later.cached,
        output=earlier.output + later.output,
        cost_usd=sum(costs) if costs else None,
        context=later.context or earlier.context,
    )


def limit_wait(limit: Failure, waits_so_far: int, now: float) -> float:
    """To the reported reset, else backing off. A reset that proves wrong backs off too."""
    backoff: float = min(_FIRST_BACKOFF_SECONDS * 2**waits_so_far, _LONGEST_BACKOFF_SECONDS)
    if limit.resets_at and limit.resets_at > now:
        return max(limit.resets_at - now + _RESET_MARGIN_SECONDS, backoff * (waits_so_far > 2))
    return backoff
