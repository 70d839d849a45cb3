"""What differs between systems: clocks, notifications, the clipboard, a command line's size."""

import html
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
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


_APPLESCRIPT = (
    *("-e", "on run a"),
    *("-e", "display notification (item 2 of a) with title (item 1 of a)"),
    *("-e", "end run"),
)
_DESKTOP_VARIABLES = {"DISPLAY", "WAYLAND_DISPLAY", "DBUS_SESSION_BUS_ADDRESS"}


def notification_command(title: str, body: str) -> tuple[str, ...] | None:
    if sys.platform == "darwin":
        return ("osascript", *_APPLESCRIPT, title, body)
    if os.environ.keys() & _DESKTOP_VARIABLES and shutil.which("notify-send"):
        return ("notify-send", "--app-name=ralph-tui", "--", title, html.escape(body, quote=False))
    return None


def copy_to_system_clipboard(text: str) -> None:
    """For macOS, whose Terminal ignores the escape sequence that copies."""
    if sys.platform == "darwin":
        with suppress(OSError, subprocess.TimeoutExpired):
            subprocess.run(
                ["pbcopy"],
                input=text.encode(errors="replace"),
                env={
                    **os.environ,
                    "LC_ALL": "en_US.UTF-8",
                },  # It reads text in the locale's encoding.
                capture_output=True,
                timeout=5,
            )


_LINUX_ARGUMENT_BYTES = 128 * 1024
_HEADROOM_BYTES = 4096  # for the variables that are added at launch


def argument_bytes(word: str) -> int:
    """The size of one argument, with the NUL that ends it."""
    return len(word.encode(errors="replace")) + 1


def fits_command_line(argv: Sequence[str]) -> bool:
    """Whether a program can be started with these arguments and our environment."""
    sizes = [argument_bytes(word) for word in argv]
    if sys.platform == "linux" and max(sizes) > _LINUX_ARGUMENT_BYTES:
        return False
    # Each variable also takes a pointer, an "=" and a NUL.
    environment = sum(len(name) + len(value) + 10 for name, value in os.environb.items())
    return sum(sizes) + environment + _HEADROOM_BYTES <= os.sysconf("SC_ARG_MAX")
