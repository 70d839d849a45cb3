"""Shows what an undo would change, and lets the user leave files out."""

from collections.abc import Iterator

from textual.app import ComposeResult
from textual.binding import Binding
from textual.content import Content

from ralph_tui.control import commands
from ralph_tui.control.commands import Command
from ralph_tui.project.undo_history import UndoPreview
from ralph_tui.text import plural
from ralph_tui.ui.dialogs import Dialog
from ralph_tui.ui.lines import EMPTY, joined, words
from ralph_tui.ui.marks import ERROR, MUTED
from ralph_tui.ui.overlay import Overlay
from ralph_tui.ui.panes.base import ListPane, Row

_COMMITS_SHOWN = 3
_FACT_CELLS = 66
_EFFECTS = {"A": "comes back", "D": "is deleted"}


class FileList(ListPane):
    BINDINGS = [Binding("space", "leave_out"), Binding("enter", "screen.confirm")]

    def __init__(self, preview: UndoPreview) -> None:
        super().__init__()
        self._changes = {change.path: change for change in preview.files}
        self._conflicts, self._staying = set(preview.conflicts), preview.staying
        self._paths = list(dict.fromkeys([*preview.conflicts, *self._changes]))
        self.left_out: set[str] = set()
        self.styles.height = min(10, max(1, len(self._paths))) + 2

    def placeholder(self) -> str:
        return "No file changes."

    def rebuild(self) -> None:
        self.border_title = Content(plural(len(self._paths), "file"))
        self.set_count(len(self._paths), self.cursor)

    def row(self, index: int) -> Row:
        path = self._paths[index]
        if path in self.left_out:
            return Content.assemble("[ ] ", words(path, MUTED)), words("stays as it is", MUTED)
        if path in self._conflicts:
            return Content.assemble("[x] ", words(path, ERROR)), words("conflict", ERROR)
        change = self._changes[path]
        effect = _EFFECTS.get(change.status, f"+{change.added} -{change.removed}")
        if path in self._staying:
            effect = "stays on disk, uncommitted"
        return Content.assemble("[x] ", words(path)), words(effect, MUTED)

    def action_leave_out(self) -> None:
        self.left_out ^= set(self._paths[self.cursor : self.cursor + 1])
        self.refresh()

    def action_choose(self) -> None:
        self.action_leave_out()


class UndoScreen(Overlay[Command | None]):
    AUTO_FOCUS = "FileList"
    BINDINGS = [Binding("enter", "confirm"), Binding("escape,q", "dismiss")]

    def __init__(self, preview: UndoPreview) -> None:
        super().__init__()
        self._preview = preview
        self._files = FileList(preview)

    def compose(self) -> ComposeResult:
        hint = "enter undo · space leave a file out · esc cancel"
        yield Dialog(f"Undo #{self._preview.number}", hint, list(self._lines()), self._files)

    def _lines(self) -> Iterator[Content]:
        preview = self._preview
        if preview.reopens:
            yield _fact("Reopens", ", ".join(preview.reopens))
        elif preview.title:
            yield _fact("Task", preview.title)
        for commit in preview.commits[:_COMMITS_SHOWN]:
            yield _fact("Reverts", f"{commit.sha[:7]} {commit.subject}")
        if (more := len(preview.commits) - _COMMITS_SHOWN) > 0:
            yield _fact("", f"and {plural(more, 'more commit')}")
        yield EMPTY
        if preview.conflicts:
            yield words("Later changes conflict. Leave those files out to undo the rest.", ERROR)
        else:
            yield words("No history is rewritten, and U takes the undo back.", MUTED)

    def action_confirm(self) -> None:
        left_out = self._files.left_out
        if set(self._preview.conflicts) - left_out:
            self.notify("Leave out each file that conflicts, with space.", severity="warning")
        else:
            self.dismiss(commands.Undo(self._preview.number, keep=tuple(sorted(left_out))))


def _fact(label: str, text: str) -> Content:
    about = words(text).truncate(_FACT_CELLS, ellipsis=True)
    return joined([Content.styled(label.ljust(8), MUTED), about], Content(" "))
