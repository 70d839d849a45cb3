"""How long to wait on a usage limit or an outage before the next try, and when to give up."""

from collections.abc import Sequence

from msgspec import Struct

from ralph_tui.agents.entries import Failure

_FIRST_BACKOFF_SECONDS = 10
_MOST_DOUBLINGS = 20
_RESET_MARGIN_SECONDS = 2
_RESETS_TRUSTED = 2
_LONG_WAIT_SECONDS = 600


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
    if failure.resets_at and failure.resets_at > now:
        seconds = failure.resets_at - now + _RESET_MARGIN_SECONDS
        if len(earlier) > _RESETS_TRUSTED:  # The reported resets keep proving wrong.
            seconds = max(seconds, _doubled(backoff, len(earlier)))
        return Wait(seconds)
    alike = [wait for wait in earlier if wait.backoff == backoff]
    if total_seconds(alike) >= backoff.total:
        return None
    return Wait(_doubled(backoff, len(alike)), backoff)


def total_seconds(waits: Sequence[Wait]) -> float:
    return sum(wait.seconds for wait in waits)


def have_just_become_long(waits: Sequence[Wait]) -> bool:
    """True if the last of an iteration's waits makes them long enough to tell the user of."""
    return total_seconds(waits[:-1]) < _LONG_WAIT_SECONDS <= total_seconds(waits)


def _doubled(backoff: _Backoff, times: int) -> float:
    seconds: float = _FIRST_BACKOFF_SECONDS * 2 ** min(times, _MOST_DOUBLINGS)
    return min(seconds, backoff.longest)
