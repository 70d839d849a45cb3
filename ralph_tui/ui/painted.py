"""The base of every pane: it gives rows of text, and each distinct row is styled once.

Textual would work out the border, padding and filters again for each line of each frame.
"""

import re
from collections.abc import Iterable, Sequence
from typing import Self

from rich.cells import cell_len, set_cell_size
from rich.segment import Segment
from rich.style import Style as RichStyle
from textual.content import Content
from textual.geometry import Region, Size
from textual.strip import Strip
from textual.style import Style
from textual.widget import Widget

from ralph_tui.ui.marks import COARSE_TINTS

# A theme style such as "bold $accent", a finished style, or one laid over another.
_Layer = str | Style
Paint = _Layer | RichStyle | tuple[_Layer, _Layer | RichStyle]
Spans = tuple[tuple[str, Paint], ...]
_Edges = tuple[list[Strip], list[Strip]]

_EMOJI_FORM = re.compile("(?<!\u200d)(.)\ufe0f(?!\u200d)\u20e3?")  # not part of a joined one
_MOST_INKS = 2000  # A program's output can hold any number of colours.


def spans_of(line: Content) -> Spans:
    return tuple(line.render(end=""))


class _Line(Strip):
    __slots__ = ()

    def divide(self, cuts: Iterable[int]) -> Sequence[Strip]:
        """An uncut Strip caches itself. Collecting a flood of such cycles stalls the keys."""
        cuts = list(cuts)
        if cuts == [self.cell_length]:
            return [self]
        return super().divide(cuts)


class Painted(Widget):
    ALLOW_SELECT = False  # Textual's selection is held by screen row, and these rows move.

    _picture: list[Strip] | None = None
    _edges: _Edges | None = None
    _basis: object = None

    def rows(self) -> Sequence[Spans]:
        """What is in view. It is asked for again after a refresh."""
        return ()

    def refresh(
        self, *regions: Region, repaint: bool = True, layout: bool = False, recompose: bool = False
    ) -> Self:
        self._picture = None
        if not regions:
            self._edges = None
        return super().refresh(*regions, repaint=repaint, layout=layout, recompose=recompose)

    def on_mount(self) -> None:
        self.app.theme_changed_signal.subscribe(self, self._forget_colours)

    def _forget_colours(self, _theme: object) -> None:
        self._basis = None
        self.refresh()

    def render_line(self, y: int) -> Strip:
        return Strip.blank(self.size.width, self.visual_style.rich_style)

    def render_lines(self, crop: Region) -> list[Strip]:
        outer, gutter = self.region.size, self.styles.gutter
        if outer.width <= gutter.width or outer.height <= gutter.height:
            return super().render_lines(crop)
        if (basis := (outer, gutter, self.visual_style)) != self._basis:
            self._basis, self._picture, self._edges = basis, None, None
            self._inks: dict[Paint, RichStyle | None] = {}
            self._strips: dict[Spans, Strip] = {}
            self._sides: tuple[list[Segment], list[Segment]] = [], []
        self._picture = self._picture or self._draw(outer)
        lines = self._picture[crop.y : crop.bottom]
        return lines if crop.width == outer.width else [it.crop(crop.x, crop.right) for it in lines]

    def _draw(self, outer: Size) -> list[Strip]:
        gutter = self.styles.gutter
        width, height = outer.width - gutter.width, outer.height - gutter.height
        self._edges = above, below = self._edges or self._draw_edges(outer)
        rows = [*self.rows(), *[()] * height][:height]
        known = self._strips
        self._strips = {
            row: known[row] if row in known else self._strip(row, width, outer.width)
            for row in set(rows)
        }
        return [*above, *(self._strips[row] for row in rows), *below]

    def _draw_edges(self, outer: Size) -> _Edges:
        """Textual draws the lines above and below the rows, and an empty row for the sides."""
        top, right, bottom, left = self.styles.gutter
        *above, empty = super().render_lines(Region(0, 0, outer.width, top + 1))
        last = Region(0, outer.height - bottom, outer.width, bottom)
        below = super().render_lines(last) if bottom else []
        sides = [*empty.crop(0, left)], [*empty.crop(outer.width - right)]
        if sides != self._sides:
            self._sides, self._strips = sides, {}
        return [*map(_edge, above)], [*map(_edge, below)]

    def _strip(self, row: Spans, width: int, outer_width: int) -> Strip:
        segments = [Segment(_steady(text), self._ink(paint)) for text, paint in row if text]
        fitted = Segment.adjust_line_length(segments, width, self._ink(""))
        left, right = self._sides
        return _Line([*left, *Segment.simplify(fitted), *right], outer_width)

    def _ink(self, paint: Paint) -> RichStyle | None:
        try:
            return self._inks[paint]
        except KeyError:
            if len(self._inks) > _MOST_INKS:
                self._inks.clear()
        segments = [Segment(" ", self.mix(paint))]
        for line_filter in self.get_line_filters():
            segments = line_filter.apply(segments, self.background_colors[1])
        self._inks[paint] = segments[0].style
        return segments[0].style

    def mix(self, paint: Paint) -> RichStyle:
        under, over = paint if isinstance(paint, tuple) else ("", paint)
        base = self.visual_style + self._themed(under)
        if isinstance(over, RichStyle):
            return base.rich_style + over
        return (base + self._themed(over)).rich_style

    def _themed(self, layer: _Layer) -> Style:
        if isinstance(layer, Style):
            return layer
        if self.app.console.color_system != "truecolor" and self.app.current_theme.dark:
            for tint, coarse in COARSE_TINTS.items():
                layer = layer.replace(tint, coarse)
        return Style.parse(layer)


def _steady(text: str) -> str:
    """Terminals give an emoji like ⚠️ one cell or two. Its plain form and a space take two."""
    if "\ufe0f" not in text:
        return text
    return _EMOJI_FORM.sub(lambda it: set_cell_size(it[1], cell_len(it[0])), text)


def _edge(line: Strip) -> Strip:
    return _Line(Segment(_steady(text), style) for text, style, _ in line)
