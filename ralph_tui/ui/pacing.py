"""Decides when a change is drawn, so that a flood of output leaves time for keys."""

import time

from msgspec.structs import replace

from ralph_tui.ui.view import View

_FRAME_SECONDS = 1 / 60
_SLOWEST_FRAME_SECONDS = 0.1
_SLOWEST_CHANGE_SECONDS = 0.04
_ANSWER_SECONDS = 0.5  # in which any change may be the answer to a key
_SHARE_OF_A_CORE = 0.15
_KEY_SECONDS = 0.08  # Output waits this long for a key's answer to be drawn.
_LONGEST_HOLD_SECONDS = 0.25  # A held key must not stop the output.


def only_output_moved(shown: View, view: View) -> bool:
    return replace(view, activities=shown.activities) == shown


class Pace:
    """Used on the event loop's thread, whose CPU time is the cost of drawing."""

    def __init__(self) -> None:
        self._shown_at = self._pressed_at = 0.0
        self._cpu_when_shown = time.thread_time()

    @property
    def is_streaming(self) -> bool:
        return time.monotonic() - self._shown_at < 2 * _LONGEST_HOLD_SECONDS

    def pressed(self) -> None:
        self._pressed_at = time.monotonic()

    def shown(self) -> None:
        self._shown_at, self._cpu_when_shown = time.monotonic(), time.thread_time()

    def wait(self, shown: View, view: View) -> float:
        """Seconds until `view` should be drawn: none for a change that comes alone."""
        gap = _FRAME_SECONDS
        cost = time.thread_time() - self._cpu_when_shown
        for_frame = min(cost / _SHARE_OF_A_CORE, _SLOWEST_FRAME_SECONDS)
        if only_output_moved(shown, view):
            for_key = min(self._pressed_at + _KEY_SECONDS - self._shown_at, _LONGEST_HOLD_SECONDS)
            gap = max(gap, for_frame, for_key)
        elif view.phase == shown.phase and time.monotonic() > self._pressed_at + _ANSWER_SECONDS:
            # Between iterations many things change in a row, and the engine needs the cores.
            gap = max(gap, min(for_frame, _SLOWEST_CHANGE_SECONDS))
        return self._shown_at + gap - time.monotonic()
