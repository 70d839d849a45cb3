"""The base of every pane: a widget that draws only the rows in view, with Textual's line API."""

import re
from collections.abc import Iterable, Sequence
from itertools import zip_longest

from rich.cells import cell_len, set_cell_size
from rich.segment import Segment
from textual.color import TRANSPARENT
from textual.content import Content
from textual.geometry import Region, Size
from textual.strip import Strip
from textual.style import Style
from textual.widget import Widget

from ralph_tui.text import one_line
from ralph_tui.ui.rows import EMPTY
from ralph_tui.ui.theme import DARK_256_COLOUR_STYLES

_EMOJI_SELECTOR = "\ufe0f"
_LONE_EMOJI = re.compile("(?<!\u200d)(.)\ufe0f(?!\u200d)\u20e3?")  # not part of a joined one


class _RowStrip(Strip):
    """A strip that is freed as soon as it scrolls away.

    Textual's own caches itself when it is divided, and collecting those cycles stalls the keys.
    """

    __slots__ = ()

    def divide(self, cuts: Iterable[int]) -> Sequence[Strip]:
        cuts = list(cuts)
        return [self] if cuts == [self.cell_length] else super().divide(cuts)


class Canvas(Widget):
    """Shows what `rows`, `title` and `subtitle` return. Call `redraw` when they may differ."""

    ALLOW_SELECT = False  # Textual holds a selection by screen row, and these rows move.

    def __init__(self) -> None:
        super().__init__()
        self.set_reactive(Widget.auto_links, False)
        self._drawn_rows: list[Content] = []
        self._drawn_size = Size()
        self._drawn_labels = ("", EMPTY)
        self._strips: dict[object, Strip] = {}  # of the rows in view, by their text and styles
        self._strips_look: object = None

    def rows(self) -> list[Content]:
        """The rows in view, from the top. It is called only while the widget has a size."""
        return []

    def title(self) -> str:
        """The text in the top border."""
        return ""

    def subtitle(self) -> Content:
        """The text in the bottom border."""
        return EMPTY

    def redraw(self) -> None:
        """Repaints whatever differs from the screen."""
        old_rows = self._drawn_rows
        self._take_rows()
        pairs = zip_longest(old_rows, self._drawn_rows, fillvalue=EMPTY)
        changed = [y for y, (old, new) in enumerate(pairs) if not old.is_same(new)]
        if changed:
            # This takes in the side borders, because it would cost more to crop them off.
            left, width = -self.gutter.left, self.outer_size.width
            self.refresh(Region(left, changed[0], width, changed[-1] - changed[0] + 1))
        self.redraw_labels()

    def redraw_labels(self) -> None:
        title, subtitle = self.title(), self.subtitle()
        old_title, old_subtitle = self._drawn_labels
        if title != old_title or not subtitle.is_same(old_subtitle):  # This repaints every row.
            self._drawn_labels = title, subtitle
            self.border_title = Content(_plain_emoji(one_line(title))) or None
            self.border_subtitle = subtitle or None

    def on_resize(self) -> None:
        self.redraw()

    def on_show(self) -> None:
        self.redraw()

    def render_lines(self, crop: Region) -> list[Strip]:
        """Textual draws the border and the padding, and each distinct row is styled only once.

        Styling every line of every frame would make keys twice as slow in a flood of output.
        """
        if self.size != self._drawn_size:  # The first paint at a new size precedes `on_resize`.
            self._take_rows()
        if not self._drawn_size:
            return super().render_lines(crop)
        (width, height), gutter = self.region.size, self.styles.gutter
        *above, empty = super().render_lines(Region(0, 0, width, gutter.top + 1))
        below = super().render_lines(Region(0, height - gutter.bottom, width, gutter.bottom))
        lines = [*above, *self._row_strips(empty), *below][crop.y : crop.bottom]
        return [line.crop(crop.x, crop.right) for line in lines]

    def render_line(self, y: int) -> Strip:
        """An empty row. `render_lines` puts the text in."""
        return Strip.blank(self.size.width, self.visual_style.rich_style)

    def _row_strips(self, empty: Strip) -> list[Strip]:
        """The rows in view, each between the side borders that `empty` has."""
        look = (empty, self.app.theme)
        known = self._strips if look == self._strips_look else {}
        height = self._drawn_size.height
        strips, self._strips, self._strips_look = [], {}, look
        for row in [*self._drawn_rows, *[EMPTY] * height][:height]:
            key = (row.plain, *row.spans)
            if key not in self._strips:
                self._strips[key] = known[key] if key in known else self._styled(row, empty)
            strips.append(self._strips[key])
        return strips

    def _styled(self, row: Content, empty: Strip) -> Strip:
        base, width, left = self.visual_style, self._drawn_size.width, self.styles.gutter.left
        spans = row.render(base, "", self._parse_style)
        segments = [Segment(_plain_emoji(text), style.rich_style) for text, style in spans if text]
        segments = Segment.adjust_line_length(segments, width, base.rich_style)
        for line_filter in self.get_line_filters():
            segments = line_filter.apply(segments, base.background or TRANSPARENT)
        before, _, after = empty.divide([left, left + width, empty.cell_length])
        return _RowStrip([*before, *segments, *after], empty.cell_length)

    def _take_rows(self) -> None:
        self._drawn_size = self.size
        self._drawn_rows = self.rows() if self._drawn_size else []

    def _parse_style(self, style: str | Style) -> Style:
        if isinstance(style, Style):
            return style
        if style in DARK_256_COLOUR_STYLES and self._is_dark_with_256_colours:
            style = DARK_256_COLOUR_STYLES[style]
        return Style.parse(style)

    @property
    def _is_dark_with_256_colours(self) -> bool:
        return self.app.current_theme.dark and self.app.console.color_system != "truecolor"


def _plain_emoji(text: str) -> str:
    """Terminals give an emoji like ⚠️ one cell or two. Its plain form and a space take two."""
    if _EMOJI_SELECTOR not in text:
        return text
    return _LONE_EMOJI.sub(lambda emoji: set_cell_size(emoji[1], cell_len(emoji[0])), text)
