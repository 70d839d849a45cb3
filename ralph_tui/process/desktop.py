"""The commands by which this system shows a desktop notification."""

import html
import os
import shutil
import sys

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
