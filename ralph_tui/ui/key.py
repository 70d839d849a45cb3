"""One key: what it does, where, and how the footer, the help and the palette speak of it."""

from collections.abc import Callable, Iterable
from typing import Literal

from msgspec import Struct
from textual.binding import Binding, BindingType

from ralph_tui.ui.view import View

Group = Literal["Run", "Fix", "Look", "Move", "Output", "Details", "Replay", "Leave"]
Scope = Literal["anywhere", "dashboard", "list", "output", "detail"]
APP_SCOPES = ("anywhere", "dashboard")  # The rest act on the pane that has the focus.


class Key(Struct, frozen=True):
    keys: str  # as Textual names them
    shown: str  # empty when its twin's line of help covers it
    action: str
    help: str
    group: Group
    word: Callable[[View], str] = lambda view: ""  # in the footer; empty leaves it out
    refusal: Callable[[View], str] = lambda view: ""  # why it does nothing now
    scope: Scope = "dashboard"
    essential: bool = False  # stays in the footer however narrow
    moves_focus: bool = False  # taken at once, so that keys typed just after reach the new pane


def always(word: str) -> Callable[[View], str]:
    return lambda view: word


def bindings(keys: Iterable[Key]) -> list[BindingType]:
    """For a pane: its rows, bound to its own actions."""
    return [Binding(key.keys, key.action, key.help) for key in keys]


def app_bindings(keys: Iterable[Key]) -> list[BindingType]:
    """For the app: each goes through `press`, which finds it in the app's `KEYS`."""
    return [
        Binding(
            key.keys,
            f"press({index})",
            key.help,
            priority=key.scope == "anywhere" or key.moves_focus,
        )
        for index, key in enumerate(keys)
        if key.scope in APP_SCOPES
    ]
