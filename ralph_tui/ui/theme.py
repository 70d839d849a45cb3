"""The dashboard's colours, and the choice between the dark and the light theme."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from textual.app import App
from textual.theme import Theme

from ralph_tui.config.load import user_folder
from ralph_tui.errors import RalphError
from ralph_tui.marks import MARKS, Tone

MUTED = "$foreground 60%"
FAINT = "$foreground 25%"
SUCCESS = "$text-success"
WARNING = "$text-warning"
ERROR = "$text-error"
ACCENT = "$text-accent"
PRIMARY = "$text-primary"
KEY = f"bold {ACCENT}"

SELECTED = "on $primary 25%"
BANNER = "on $foreground 8%"
ADDED = "on $success 13%"
ADDED_WORD = "on $success 25%"
REMOVED = "on $error 15%"
REMOVED_WORD = "on $error 30%"
# In the dark theme, the nearest of 256 colours to each of those four is black.
DARK_256_COLOUR_STYLES = {
    ADDED: "on #005f00",
    ADDED_WORD: "on #008700",
    REMOVED: "on #5f0000",
    REMOVED_WORD: "on #870000",
}

TONE_COLOURS: dict[Tone, str] = {
    "success": SUCCESS,
    "warning": WARNING,
    "error": ERROR,
    "primary": PRIMARY,
    "accent": ACCENT,
    "muted": MUTED,
}

_DARK_NAME = "textual-dark"
_LIGHT = Theme(
    name="ralph-light",
    primary="#1f66c1",
    secondary="#57606a",
    accent="#c76a00",
    warning="#c98a00",
    error="#d1242f",
    success="#1f9347",
    foreground="#1b1f24",
    background="#fcfcfa",
    surface="#efefec",
    panel="#e4e4e0",
    dark=False,
)
_LIGHT_BACKGROUNDS = {"7", *map(str, range(9, 16))}  # of the 16 terminal colours


def colour_of(status: str) -> str:
    """The colour of a key of `MARKS`."""
    return TONE_COLOURS[MARKS[status].tone]


def set_up_theme(app: App[Any]) -> None:
    app.animation_level = "none"
    app.register_theme(_LIGHT)
    if prefers_light():
        app.theme = _LIGHT.name


def prefers_light() -> bool:
    """What the user last chose, or else what the terminal says about its background."""
    with suppress(OSError, ValueError):
        chosen = _choice_file().read_text().strip()
        if chosen in ("dark", "light"):
            return chosen == "light"
    return os.environ.get("COLORFGBG", "").rpartition(";")[2] in _LIGHT_BACKGROUNDS


def switch_theme(app: App[Any]) -> None:
    """Switches between dark and light, and saves the choice."""
    if app.current_theme.dark:
        app.theme, choice = _LIGHT.name, "light"
    else:
        app.theme, choice = _DARK_NAME, "dark"
    file = _choice_file()
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(f"{choice}\n")
    except OSError as error:
        raise RalphError(
            f"The theme lasts only until you quit: {error.strerror}.", f"Make {file} writable."
        ) from None


def _choice_file() -> Path:
    return user_folder() / "theme"
