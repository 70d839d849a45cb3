"""Tells the passing of time from a change of the wall clock, and from sleep."""

import time
from typing import NamedTuple

_JUMP_SECONDS = 2
# On macOS it is CLOCK_MONOTONIC that runs on in sleep, and `time.monotonic` that does not.
_THROUGH_SLEEP = getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC)


class Jump(NamedTuple):
    by: float  # how far the wall clock moved beyond the time that the machine was awake
    slept: float  # the part of that which really passed


def elapsed() -> float:
    """Seconds that nobody can set, and that run on while the machine sleeps."""
    return time.clock_gettime(_THROUGH_SLEEP)


class WallClock:
    def __init__(self) -> None:
        self._offsets = _offsets()

    def jump(self) -> Jump | None:
        """The jump since the last one, if there was any."""
        old, new = self._offsets, _offsets()
        if abs(new.by - old.by) < _JUMP_SECONDS:
            return None
        self._offsets = new
        return Jump(round(new.by - old.by, 3), round(new.slept - old.slept, 3))


def _offsets() -> Jump:
    awake = time.monotonic()
    return Jump(time.time() - awake, elapsed() - awake)
