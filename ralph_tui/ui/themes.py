"""Dark or light: what the user last chose, else what the terminal says of itself."""

import os
from contextlib import suppress
from pathlib import Path

from textual.theme import Theme

from ralph_tui.errors import RalphError

DARK = "textual-dark"
LIGHT = Theme(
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
_LIGHT_BACKGROUNDS = {"7", *map(str, range(9, 16))}  # of the 16 colours


def prefers_light() -> bool:
    with suppress(OSError, ValueError):
        if (chosen := _file().read_text().strip()) in ("dark", "light"):
            return chosen == "light"
    return os.environ.get("COLORFGBG", "").rpartition(";")[2] in _LIGHT_BACKGROUNDS


def remember(*, light: bool) -> None:
    try:
        _file().parent.mkdir(parents=True, exist_ok=True)
        _file().write_text("light\n" if light else "dark\n")
    except OSError as error:
        raise RalphError(
            f"The theme lasts only until you quit: {error.strerror}.", f"Make {_file()} writable."
        ) from None


def _file() -> Path:
    config = os.environ.get("XDG_CONFIG_HOME", "")
    return Path(config if os.path.isabs(config) else os.path.expanduser("~/.config")).joinpath(
        "ralph-tui", "theme"
    )
