"""A widget that paints rows, and repaints only those that changed."""

from typing import NamedTuple

from textual.content import Content
from textual.geometry import Region

from ralph_tui.ui.marks import ACCENT
from ralph_tui.ui.output.rows import Row, Span, window
from ralph_tui.ui.painted import Painted, Spans

MARGINS = 2  # the cursor's column and the scrollbar's
NO_BAR: Span = (" ", "")


class Drawn(NamedTuple):
    row: Row = ()
    bar: Span = NO_BAR
    selected: bool = False
    column: int = 0  # the first in view


class Canvas(Painted):
    def __init__(self, *, id: str | None = None, classes: str | None = None) -> None:
        super().__init__(id=id, classes=classes)
        self._drawn: list[Drawn] = []
        self._labels = ("", "")

    def rows(self) -> list[Spans]:
        width = max(0, self.size.width - MARGINS)
        return [
            (("▌", ACCENT) if selected else (" ", ""), *window(row, column, width), bar)
            for row, bar, selected, column in self._drawn
        ]

    def label(self, title: str, subtitle: str) -> None:
        if (title, subtitle) != self._labels:  # Setting either repaints the whole pane.
            self._labels = title, subtitle
            self.border_title = Content(title)
            self.border_subtitle = Content(subtitle) if subtitle else None

    def paint(self, drawn: list[Drawn]) -> None:
        old, self._drawn = self._drawn, drawn
        changed = [y for y, each in enumerate(drawn) if y >= len(old) or each != old[y]]
        if changed:
            height = changed[-1] - changed[0] + 1  # With the border: to cut it off costs more.
            self.refresh(Region(-self.gutter.left, changed[0], self.outer_size.width, height))
