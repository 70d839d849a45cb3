"""Which of a run's agents works while another has met a limit or an overload."""

from collections.abc import Collection, Sequence

from ralph_tui.agents.entries import Failure
from ralph_tui.journal.events import AgentUnavailable
from ralph_tui.journal.state import Run
from ralph_tui.rules.waiting import Wait

# How long an agent is passed over if it does not say when it will be back.
_LIMIT_SECONDS = 15 * 60
_OVERLOAD_SECONDS = 5 * 60


def calls_for_fallback(failure: Failure, waits: Sequence[Wait]) -> bool:
    """An overload must outlast one wait. A lost network would stop any other agent too."""
    return failure.kind == "limit" or (failure.kind == "overloaded" and bool(waits))


def unavailable(agent: str, failure: Failure, now: float) -> AgentUnavailable:
    until = now + (_LIMIT_SECONDS if failure.kind == "limit" else _OVERLOAD_SECONDS)
    return AgentUnavailable(agent=agent, until=failure.resets_at or until, failure=failure)


def first_available(
    run: Run, agents: Sequence[str], now: float, but: Collection[str] = ()
) -> str | None:
    for agent in agents:
        is_out = agent in run.unavailable and run.unavailable[agent].until > now
        if not (is_out or agent in but):
            return agent
    return None


def first_to_return(run: Run, agents: Sequence[str]) -> AgentUnavailable:
    """Of agents that are all unavailable."""
    return min((run.unavailable[agent] for agent in agents), key=lambda out: out.until)
