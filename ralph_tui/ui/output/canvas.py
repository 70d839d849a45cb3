"""A widget that paints rows, and repaints only those that changed."""

from typing import NamedTuple

from rich.segment import Segment
from rich.style import Style as RichStyle
from textual.content import Content
from textual.geometry import Region
from textual.strip import Strip
from textual.style import Style
from textual.widget import Widget

from ralph_tui.ui.output.rows import ACCENT, Ink, Row, Span, text_of

MARGINS = 2  # the cursor's column and the scrollbar's
NO_BAR: Span = (" ", "")


class Drawn(NamedTuple):
    row: Row = ()
    bar: Span = NO_BAR
    selected: bool = False
    column: int = 0  # the first in view


class Canvas(Widget):
    ALLOW_SELECT = False  # Textual's selection is held by screen row, and these rows move.

    def __init__(self, *, id: str | None = None, classes: str | None = None) -> None:
        super().__init__(id=id, classes=classes)
        self._drawn: list[Drawn] = []
        self._strips: dict[Drawn, Strip] = {}
        self._inks: dict[str, RichStyle] = {}
        self._labels = ("", "")

    @property
    def visible_text(self) -> list[str]:
        return [text_of(drawn.row).rstrip() for drawn in self._drawn]

    def on_mount(self) -> None:
        self.app.theme_changed_signal.subscribe(self, lambda _: self._forget_colours())

    def on_resize(self) -> None:
        self._strips.clear()

    def notify_style_update(self) -> None:
        super().notify_style_update()
        self._forget_colours()

    def render_line(self, y: int) -> Strip:
        drawn = self._drawn[y] if y < len(self._drawn) else Drawn()
        if (strip := self._strips.get(drawn)) is None:
            width = max(0, self.size.width - MARGINS)
            text = Strip([Segment(text, self._style(ink)) for text, ink in drawn.row if text])
            if drawn.column:
                text = text.crop(drawn.column, drawn.column + width)
            text = text.adjust_cell_length(width, self._style(""))
            cursor = Segment("▌" if drawn.selected else " ", self._style(ACCENT))
            bar = Segment(drawn.bar[0], self._style(drawn.bar[1]))
            self._strips[drawn] = strip = Strip([cursor, *text, bar], width + MARGINS).simplify()
        return strip

    def label(self, title: str, subtitle: str) -> None:
        if (title, subtitle) != self._labels:  # Setting either repaints the whole pane.
            self._labels = title, subtitle
            self.border_title = Content(title)
            self.border_subtitle = Content(subtitle) if subtitle else None

    def paint(self, drawn: list[Drawn]) -> None:
        old, self._drawn = self._drawn, drawn
        changed = [y for y, each in enumerate(drawn) if y >= len(old) or each != old[y]]
        if changed:
            self._strips = {each: self._strips[each] for each in drawn if each in self._strips}
            self.refresh(Region(0, changed[0], self.size.width, changed[-1] - changed[0] + 1))

    def _forget_colours(self) -> None:
        self._inks.clear()
        self._strips.clear()
        self.refresh()

    def _style(self, ink: Ink) -> RichStyle:
        if isinstance(ink, RichStyle):
            return self._style("") + ink
        if ink not in self._inks:
            self._inks[ink] = (self.visual_style + Style.parse(ink)).rich_style
        return self._inks[ink]
