"""The command palette: find a key by what it does, and press it."""

from collections.abc import Sequence

from textual.app import ComposeResult
from textual.binding import Binding
from textual.content import Content
from textual.widgets import Input, OptionList

from ralph_tui.ui.dialogs import Dialog, key_line
from ralph_tui.ui.key import Key
from ralph_tui.ui.marks import MUTED
from ralph_tui.ui.overlay import Overlay
from ralph_tui.ui.view import View


class PaletteScreen(Overlay[Key | None]):
    AUTO_FOCUS = "Input"
    BINDINGS = [
        Binding("down,ctrl+n,tab", "move(1)", priority=True),
        Binding("up,ctrl+p,shift+tab", "move(-1)", priority=True),
        Binding("escape", "dismiss", priority=True),
    ]

    def __init__(self, keys: Sequence[Key], view: View) -> None:
        super().__init__()
        self._keys = sorted(keys, key=lambda key: bool(key.refusal(view)))
        self._view = view
        self._found: list[Key] = []
        self._options = OptionList(compact=True)
        self._options.can_focus = False

    def compose(self) -> ComposeResult:
        box = Input(placeholder="Type what you want to do", compact=True)
        box.cursor_blink = False
        yield Dialog("Commands", "↑/↓ choose · enter run · esc close", [], box, self._options)

    def on_mount(self) -> None:
        self._filter("")

    def on_input_changed(self, event: Input.Changed) -> None:
        self._filter(event.value)

    def _filter(self, query: str) -> None:
        wanted = query.lower().split()
        found = [key for key in self._keys if all(word in _text(key) for word in wanted)]
        self._found = sorted(found, key=lambda key: not _text(key).startswith(query.lower()))
        lines = [
            key_line(key.shown, key.help, MUTED if key.refusal(self._view) else "")
            for key in self._found
        ]
        self._options.set_options(lines or [Content.styled("No command matches.", MUTED)])
        self._options.highlighted = 0 if lines else None

    def action_move(self, by: int) -> None:
        if self._found:
            self._options.highlighted = ((self._options.highlighted or 0) + by) % len(self._found)

    def on_input_submitted(self) -> None:
        self._choose(self._options.highlighted or 0)

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self._choose(event.option_index)

    def _choose(self, index: int) -> None:
        if self._found and self.is_active:
            self.dismiss(self._found[index])


def _text(key: Key) -> str:
    return f"{key.help} {key.group} {key.shown}".lower()
