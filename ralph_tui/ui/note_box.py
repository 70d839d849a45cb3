"""The box in which a note or a sign is written."""

from textual.app import ComposeResult
from textual.binding import Binding
from textual.content import Content
from textual.widgets import Static, TextArea

from ralph_tui.record.control import Command
from ralph_tui.text import one_line, plain
from ralph_tui.ui.dialogs import Dialog
from ralph_tui.ui.marks import ACCENT, MUTED
from ralph_tui.ui.overlay import Overlay


class NoteScreen(Overlay[Command | None]):
    AUTO_FOCUS = "TextArea"
    BINDINGS = [
        Binding("enter", "send", priority=True),
        Binding("tab,shift+tab", "switch", priority=True),
        Binding("ctrl+j,shift+enter", "new_line", priority=True),
        Binding("escape", "dismiss", priority=True),
    ]

    def __init__(self, text: str, sign_file: str) -> None:
        super().__init__(name="note")
        self._sign_file = one_line(sign_file)
        self._is_sign = False
        self._box = TextArea(plain(text), highlight_cursor_line=False)
        self._kinds = Static(self._choices())

    def compose(self) -> ComposeResult:
        hint = "enter send · tab note or sign · ctrl+j new line · esc cancel"
        yield Dialog("Tell the agent", hint, [], self._kinds, self._box)

    def on_mount(self) -> None:
        self._box.move_cursor(self._box.document.end)

    def _choices(self) -> Content:
        kinds = (
            "Note  in the next prompt only",
            f"Sign  in {self._sign_file}, for every iteration",
        )
        return Content("\n").join(
            Content.styled(f"● {text}", f"bold {ACCENT}")
            if index == self._is_sign
            else Content.styled(f"○ {text}", MUTED)
            for index, text in enumerate(kinds)
        )

    def action_switch(self) -> None:
        self._is_sign = not self._is_sign
        self._kinds.update(self._choices())

    def action_new_line(self) -> None:
        self._box.insert("\n")

    def action_send(self) -> None:
        # Keys typed just before this one may still be on their way to the box.
        self._box.call_later(self._send)

    def _send(self) -> None:
        text = self._box.text.strip()
        if self.is_active:
            self.dismiss(Command("sign" if self._is_sign else "note", text=text) if text else None)
