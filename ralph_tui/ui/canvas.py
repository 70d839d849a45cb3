"""The base of every pane: a widget that draws only the rows in view, with Textual's line API."""

import re
from itertools import zip_longest

from rich.cells import cell_len, set_cell_size
from rich.segment import Segment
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


class Canvas(Widget):
    """Shows what `rows`, `title` and `subtitle` return. Call `redraw` when they may differ."""

    ALLOW_SELECT = False  # Textual holds a selection by screen row, and these rows move.

    def __init__(self) -> None:
        super().__init__()
        self.set_reactive(Widget.auto_links, False)
        self._drawn_rows: list[Content] = []
        self._drawn_size = Size()
        self._drawn_labels = ("", EMPTY)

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
        if self.size != self._drawn_size:  # The first paint at a new size precedes `on_resize`.
            self._take_rows()
        return super().render_lines(crop)

    def render_line(self, y: int) -> Strip:
        if y >= len(self._drawn_rows):
            return Strip([], 0)
        spans = self._drawn_rows[y].render(self.visual_style, "", self._parse_style)
        return Strip([Segment(_plain_emoji(text), style.rich_style) for text, style in spans])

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
