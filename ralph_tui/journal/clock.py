"""Tells the passing of time from a change of the wall clock."""

import time

from ralph_tui.journal.events import ClockJumped

_JUMP_SECONDS = 2
# On macOS it is CLOCK_MONOTONIC that runs on in sleep, and `time.monotonic` that does not.
_THROUGH_SLEEP = getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC)


def elapsed() -> float:
    """Seconds that nobody can set, and that run on while the machine sleeps."""
    return time.clock_gettime(_THROUGH_SLEEP)


class WallClock:
    def __init__(self) -> None:
        self._ahead, self._slept = _offsets()

    def jumps(self) -> list[ClockJumped]:
        """The jump since the last one, if there was any."""
        ahead, slept = _offsets()
        if abs(ahead - self._ahead) < _JUMP_SECONDS:
            return []
        jump = ClockJumped(by=round(ahead - self._ahead, 3), slept=round(slept - self._slept, 3))
        self._ahead, self._slept = ahead, slept
        return [jump]


def _offsets() -> tuple[float, float]:
    awake = time.monotonic()
    return time.time() - awake, elapsed() - awake
