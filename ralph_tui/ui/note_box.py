"""The box in which a note or a sign is written."""

from textual.app import ComposeResult
from textual.binding import Binding
from textual.content import Content
from textual.widgets import Static

from ralph_tui.control import commands
from ralph_tui.control.commands import Command
from ralph_tui.text import one_line, plain
from ralph_tui.ui.dialogs import Dialog
from ralph_tui.ui.marks import ACCENT, MUTED
from ralph_tui.ui.writing_box import WritingScreen


class NoteScreen(WritingScreen[Command]):
    BINDINGS = [Binding("tab,shift+tab", "switch", priority=True)]

    def __init__(self, text: str, sign_file: str) -> None:
        super().__init__(plain(text))
        self._sign_file = one_line(sign_file)
        self._is_sign = False
        self._kinds = Static(self._choices())

    def compose(self) -> ComposeResult:
        hint = "enter send · tab note or sign · ctrl+j new line · esc cancel"
        yield Dialog("Tell the agent", hint, [], self._kinds, self.box)

    def on_mount(self) -> None:
        self.box.move_cursor(self.box.document.end)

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

    def answer(self, text: str) -> Command | None:
        kind = commands.AddSign if self._is_sign else commands.LeaveNote
        return kind(text) if text else None
