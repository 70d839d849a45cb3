"""How long to wait on a usage limit or an outage before the next try, and when to give up."""

from collections.abc import Sequence

from msgspec import Struct

from ralph_tui.agents.entries import LOCKED_OUT, Failure, Retry
from ralph_tui.agents.failures import is_subscription_limit

_FIRST_BACKOFF_SECONDS = 10
_MOST_DOUBLINGS = 20
_RESET_MARGIN_SECONDS = 2
_RESETS_TRUSTED = 2
_LONG_WAIT_SECONDS = 600
# An agent that sleeps on a limit for longer is stopped, so that the wait is ours to show and skip.
_AGENT_WAIT_SECONDS = 45
_AGENT_WAIT_SECONDS_IF_HOPELESS = 5  # enough for it to fail by itself, or to change model


class _Backoff(Struct, frozen=True):
    longest: float  # seconds, of one wait
    total: float  # seconds, after which there is no further wait


_FOR_AN_OUTAGE = _Backoff(longest=300, total=30 * 60)
_FOR_A_LIMIT = _Backoff(longest=900, total=6 * 3600)  # outlasts a subscription's five-hour window


class Wait(Struct, frozen=True):
    seconds: float
    backoff: _Backoff | None = None  # None if it lasts until a reset that the agent reported


def next_wait(failure: Failure, earlier: Sequence[Wait], now: float) -> Wait | None:
    """Until the reported reset, or else longer each time. None means that it is time to give up."""
    backoff = _FOR_A_LIMIT if failure.kind == "limit" else _FOR_AN_OUTAGE
    until_reset = 0.0
    if failure.resets_at and failure.resets_at > now:
        until_reset = failure.resets_at - now + _RESET_MARGIN_SECONDS
        # Some providers say "retry in 30s" all day long.
        if len(earlier) <= _RESETS_TRUSTED or until_reset > backoff.longest:
            return Wait(until_reset)
    alike = [wait for wait in earlier if wait.backoff == backoff]
    if total_seconds(alike) >= backoff.total:
        return None
    return Wait(max(until_reset, _doubled(backoff, len(alike))), backoff)


def is_held_up(retry: Retry | None) -> bool:
    """Whether an agent's own retry is for a limit, a login or billing."""
    return retry is not None and retry.kind in ("limit", *LOCKED_OUT)


def should_take_over(retry: Retry, first_at: float, latest_at: float, now: float) -> bool:
    """Whether to stop an agent that is held up. The times are of its first and latest retry."""
    if retry.delay:  # Its silence after that delay may be a long reply.
        return latest_at + retry.delay - first_at >= _AGENT_WAIT_SECONDS
    if retry.kind == "billing" or is_subscription_limit(retry.reason):
        return now - first_at >= _AGENT_WAIT_SECONDS_IF_HOPELESS
    return now - first_at >= _AGENT_WAIT_SECONDS


def total_seconds(waits: Sequence[Wait]) -> float:
    return sum(wait.seconds for wait in waits)


def have_just_become_long(waits: Sequence[Wait]) -> bool:
    """True if the last of an iteration's waits makes them long enough to tell the user of."""
    if waits[-1].backoff is None and waits[-1].seconds >= _LONG_WAIT_SECONDS:
        return True  # A distant reset is news, whatever came before it.
    return total_seconds(waits[:-1]) < _LONG_WAIT_SECONDS <= total_seconds(waits)


def _doubled(backoff: _Backoff, times: int) -> float:
    seconds: float = _FIRST_BACKOFF_SECONDS * 2 ** min(times, _MOST_DOUBLINGS)
    return min(seconds, backoff.longest)
