"""Text chosen with the mouse. It is held by position, so it stays put as the view scrolls."""

from itertools import islice, takewhile
from typing import NamedTuple

from rich.cells import cell_len

from ralph_tui.ui.output.rows import Row, text_of, tinted
from ralph_tui.ui.output.scrollback import Line, Position, Scrollback

_MOST_ROWS = 10_000


class Point(NamedTuple):
    at: Position
    character: int


def point_in(line: Line, cell: int) -> Point:
    text = text_of(line.row)
    for index, character in enumerate(text):
        if (cell := cell - cell_len(character)) < 0:
            return Point(line.at, index)
    return Point(line.at, len(text))


class Selection(NamedTuple):
    anchor: Point
    head: Point

    def marked(self, row: Row, at: Position) -> Row:
        if not min(self).at <= at <= max(self).at:
            return row
        return tinted(row, *self._range(row, at), "reverse")

    def text(self, scrollback: Scrollback) -> str:
        lines = takewhile(lambda line: line.at <= max(self).at, scrollback.forwards(min(self).at))
        return "\n".join(
            text_of(line.row)[slice(*self._range(line.row, line.at))].rstrip()
            for line in islice(lines, _MOST_ROWS)
        )

    def _range(self, row: Row, at: Position) -> tuple[int, int]:
        first, last = sorted(self)
        start = first.character if at == first.at else 0
        return start, last.character + 1 if at == last.at else len(text_of(row))
