"""A dialog with a box to write in, which `enter` sends."""

from typing import TypeVar

from textual.binding import Binding
from textual.widgets import TextArea

from ralph_tui.ui.overlay import Overlay

Answer = TypeVar("Answer")


class WritingScreen(Overlay[Answer | None]):
    AUTO_FOCUS = "TextArea"
    BINDINGS = [
        Binding("enter", "send", priority=True),
        Binding("ctrl+j,shift+enter", "new_line", priority=True),
        Binding("escape", "dismiss", priority=True),
    ]

    def __init__(self, text: str = "") -> None:
        super().__init__(name="note")
        self.box = TextArea(text, highlight_cursor_line=False)

    def answer(self, text: str) -> Answer | None:
        raise NotImplementedError

    def action_new_line(self) -> None:
        self.box.insert("\n")

    def action_send(self) -> None:
        # Keys typed just before this one may still be on their way to the box.
        self.box.call_later(self._send)

    def _send(self) -> None:
        if self.is_active:
            self.dismiss(self.answer(self.box.text.strip()))
