"""The mouse button in the output: a click opens or selects, a drag marks text or moves the bar."""

from ralph_tui.ui.output.reader import Reader
from ralph_tui.ui.output.selection import Point, Selection, point_in


class Pointer:
    """`x` and `y` count from the corner of the pane's content; a drag may leave it."""

    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self._on_bar = False

    def press(self, x: int, y: int, *, on_bar: bool) -> None:
        self._on_bar = on_bar
        self._reader.selection, self._reader.pressed = None, self._point(x, y)
        if on_bar:
            self.drag(x, y)

    def drag(self, x: int, y: int) -> None:
        reader = self._reader
        if not (reader.pressed and reader.lines and (view := reader.view)):
            return
        last = view.height - 1
        if self._on_bar and y >= last:
            view.follow()
        elif self._on_bar:
            view.go_to(view.scrollback.at_fraction(max(0, y) / max(1, last)))
        elif (head := self._point(x, y)) != reader.pressed or reader.selection:
            reader.selection = Selection(reader.pressed, head)
            view.scroll(min(0, y) + max(0, y - last))
            view.hold()

    def release(self) -> None:
        reader = self._reader
        pressed, reader.pressed = reader.pressed, None
        if pressed and not self._on_bar and not reader.selection and (view := reader.view):
            if any(line.is_call and line.at == pressed.at for line in reader.lines):
                view.toggle(pressed.at)
            elif view.scrollback.entry(pressed.at):
                view.select(pressed.at)

    def _point(self, x: int, y: int) -> Point:
        lines = self._reader.lines
        return point_in(lines[max(0, min(y, len(lines) - 1))], x - 1 + self._reader.column)
