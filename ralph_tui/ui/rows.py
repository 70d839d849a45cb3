"""Builds rows of styled text and fits them to a width.

A row is Textual's `Content`, which is never read as markup. Text from an agent, a plan or git
must come in through `inline`, `lines_of` or `coloured_lines`, which remove terminal escapes.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, lru_cache

from rich.ansi import AnsiDecoder
from rich.cells import cell_len
from rich.style import Style as RichStyle
from textual.content import Content, Span
from textual.style import Style

from ralph_tui.marks import MARKS, Mark
from ralph_tui.text import one_line, plain
from ralph_tui.ui.theme import ERROR, FAINT, KEY, MUTED, SUCCESS, TONE_COLOURS

EMPTY = Content("")
SPACE = Content(" ")
GAP = Content("  ")
DOT = Content.styled(" · ", MUTED)
COLOUR_CODE = re.compile(r"(\x1b\[[0-9;:]*m)")

_TAB_SIZE = 4
_BARS = "▁▂▃▄▅▆▇"  # A full block would run into the row above.
_LEAST_LEFT_CELLS = 8


def inline(text: str | None, style: str = "", limit: int = 500) -> Content:
    """Anyone's text, made safe and put on one row."""
    return Content.styled(one_line(text or "", limit), style, strip_control_codes=False)


def concat(*parts: Content | str | tuple[str, str]) -> Content:
    """Safe parts as one row. It is `Content.assemble` without the slow search for control codes."""
    return Content.assemble(*parts, strip_control_codes=False)


def muted(text: str | None) -> Content:
    return inline(text, MUTED)


@cache
def glyph(status: str | Mark) -> Content:
    """The coloured glyph of a mark, or of a key of `MARKS`."""
    mark = MARKS[status] if isinstance(status, str) else status
    return Content.styled(mark.glyph, TONE_COLOURS[mark.tone])


@cache
def badge(status: str | Mark) -> Content:
    """A glyph and a space, to lead a row."""
    return glyph(status) + SPACE


@cache
def key_hint(key: str, meaning: str) -> Content:
    return Content.assemble((key, KEY), " ", meaning)


def radio_button(label: str, *, chosen: bool) -> Content:
    if chosen:
        return Content.styled(f"● {label}", KEY)
    return Content.styled(f"○ {label}", MUTED)


def joined(parts: Iterable[Content], separator: Content = DOT) -> Content:
    """The parts that are not empty, with a separator between them."""
    # Not `Content.join`, which can count one separator too many in the result's width.
    pieces = [piece for part in parts if part for piece in (separator, part)]
    return concat(*pieces[1:])


def spaced(*parts: Content) -> Content:
    return joined(parts, SPACE)


def dotted(*parts: str | None) -> str:
    """The strings that are not empty, as in "12s · $0.25"."""
    return " · ".join(filter(None, parts))


def line_counts(added: int, removed: int, number: Callable[[int], str] = "{:,}".format) -> Content:
    """The size of a change, as in "+12 -3". A zero is left out."""
    counts = (("+", added, SUCCESS), ("-", removed, ERROR))
    return spaced(*(inline(sign + number(count), style) for sign, count, style in counts if count))


def sparkline(values: Sequence[float]) -> str:
    top = max(values, default=0) or 1
    return "".join(_BARS[round(max(0, value) / top * (len(_BARS) - 1))] for value in values)


def lines_of(text: str, *, keep_colour: bool = False) -> list[str]:
    """The safe lines of a text. Of a line that a progress bar redraws, the last state is kept."""
    return [
        plain(line.rstrip("\r").rpartition("\r")[2], keep_colour=keep_colour)
        for line in text.removesuffix("\n").split("\n")
    ]


def coloured_lines(text: str, style: str = "") -> Iterator[Content]:
    """A program's lines in its own colours, and in `style` where it sets none."""
    colours = RichStyle.null()
    for line in lines_of(text, keep_colour=True):
        spans: list[tuple[str, str | Style]] = []
        for part in COLOUR_CODE.split(line):
            if part.startswith("\x1b"):
                colours = _apply_colour_code(colours, part)
            elif colours:
                spans.append((part, Style.from_rich_style(colours)))
            else:
                spans.append((part, style))
        yield Content.assemble(*spans)


@lru_cache(maxsize=256)
def _apply_colour_code(colours: RichStyle, code: str) -> RichStyle:
    decoder = AnsiDecoder()
    decoder.style = colours
    decoder.decode_line(code[:64])
    return decoder.style


def wrap(row: Content, width: int, lead: Content = EMPTY) -> list[Content]:
    """Breaks a row between words. `lead` starts the first row, and the others are indented."""
    row = _expand_tabs(row)
    room = max(2, width - lead.cell_length)
    if row.cell_length <= room:
        return [concat(lead, row)]
    first, *rest = row.wrap(room)
    indent = Content.blank(lead.cell_length)
    return [lead + first, *(indent + later for later in rest)]


def wrap_hanging(row: Content, width: int, hang: int) -> list[Content]:
    """Wraps a row in a column beside its first `hang` characters, if there is room for that."""
    if not 0 < hang <= width // 2:
        return wrap(row, width)
    return wrap(row[hang:], width, row[:hang])


def paragraph(text: str, style: str, width: int, lead: Content = EMPTY) -> list[Content]:
    """Anyone's text, wrapped, with its own line breaks kept."""
    rows: list[Content] = []
    for line in lines_of(text.strip("\n")):
        rows += wrap(Content.styled(line, style), width, lead)
        lead = Content.blank(lead.cell_length)
    return rows


def clip(row: Content, width: int) -> Content:
    """The row, ending in an ellipsis if it is too long."""
    return _expand_tabs(row).truncate(max(1, width), ellipsis=True)


def spread(left: Content, right: Content, width: int, *, ruled: bool = False) -> Content:
    """A row of exactly `width` cells, with `right` against its end and a gap or a rule between.

    `left` is shortened to fit. `right` is dropped if that would leave too little of `left`.
    """
    if right:
        right = concat(SPACE, right)
    if width - right.cell_length < min(_LEAST_LEFT_CELLS, left.cell_length):
        right = EMPTY
    left = clip(left, width - right.cell_length)
    gap = width - left.cell_length - right.cell_length
    if ruled and gap > 0:
        return concat(left, " ", ("─" * (gap - 1), FAINT), right)
    return concat(left, " " * gap, right)


def window(row: Content, column: int, width: int) -> Content:
    """Exactly `width` cells of a row, from `column` on. Half of a wide character is a space."""
    if column:
        start = character_at(row, column)
        if start < len(row) and cell_len(row.plain[:start]) < column:
            row = SPACE + row[start + 1 :]
        else:
            row = row[start:]
    return row.truncate(width, pad=True)


def character_at(row: Content, column: int) -> int:
    """The index of the character in this cell, or the row's length if it ends before that."""
    cells = 0
    for index, character in enumerate(row.plain):
        cells += cell_len(character)
        if cells > column:
            return index
    return len(row)


def _expand_tabs(row: Content) -> Content:
    if "\t" not in row.plain:
        return row
    # Textual counts a wide character as two cells only in a text that has spans.
    spans = list(row.spans) or [Span(0, len(row), Style())]
    return Content(row.plain, spans).expand_tabs(_TAB_SIZE)
