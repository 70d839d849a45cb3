"""Rows of styled text, and the ways to fit text into them. A row never holds an escape."""

import re
from collections.abc import Iterator
from functools import lru_cache

from rich.ansi import AnsiDecoder
from rich.cells import cell_len, chop_cells, set_cell_size
from rich.segment import Segment
from rich.style import Style

from ralph_tui.text import plain

# A theme style such as "bold $accent", or the colours that a program asked for.
Ink = str | Style
Span = tuple[str, Ink]
Row = tuple[Span, ...]


PIECE = 4000  # characters: as much as is laid out at one go
_TAB = 4
_COLOUR = re.compile(r"(\x1b\[[0-9;:]*m)")
_WORD = re.compile(r" *[^ ]+ *| +")


def text_of(row: Row) -> str:
    return "".join([text for text, _ in row])


def width_of(row: Row) -> int:
    text = text_of(row)
    return len(text) if text.isascii() and text.isprintable() else cell_len(text)


def pieces(text: str) -> list[str]:
    """A long text cut between lines, else words, so that only what is in view is laid out."""
    found, start, colours = [], 0, ""
    while len(text) - start > PIECE:
        limit = start + PIECE
        end = text.rfind("\n", start, limit) + 1 or text.rfind(" ", limit - 200, limit) + 1 or limit
        code = text.rfind("\x1b", max(start + 1, end - 40), end)
        if code > 0 and not _COLOUR.match(text, code, end):
            end = code
        found.append(piece := colours + text[start:end])
        start, colours = end, _colours_left_on(piece)
    return [*found, colours + text[start:]]


def _colours_left_on(text: str) -> str:
    reset = max(text.rfind("\x1b[0m"), text.rfind("\x1b[m"), 0)
    return "".join(_COLOUR.findall(text, reset)[-8:]) if "\x1b" in text else ""


def lines_of(text: str, *, keep_colour: bool = False) -> list[str]:
    # A progress bar redraws its line after a carriage return: its last state is what counts.
    return [
        plain(line.rstrip("\r").rpartition("\r")[2], keep_colour=keep_colour)
        for line in text.removesuffix("\n").split("\n")
    ]


def coloured(text: str, ink: Ink = "") -> Iterator[Row]:
    """A program's lines in its own colours, which carry over from one line to the next."""
    style = Style.null()
    for line in lines_of(text, keep_colour=True):
        if "\x1b" not in line:
            yield ((line, style or ink),)
            continue
        spans = []
        for index, part in enumerate(_COLOUR.split(line)):
            if index % 2:
                style = _after_code(style, part)
            elif part:
                spans.append((part, style or ink))
        yield tuple(spans)


@lru_cache(maxsize=256)
def _after_code(style: Style, code: str) -> Style:
    decoder = AnsiDecoder()
    decoder.style = style
    decoder.decode_line(code[:64])
    return decoder.style


def wrap(row: Row, width: int, lead: Row = (), hang: int = 0) -> list[Row]:
    """Break between words. Later rows are indented past `lead`, and by `hang` more."""
    if not lead and len(row) == 1:  # Most lines of a flood need no measuring.
        text = row[0][0]
        if len(text) <= width and text.isascii() and "\t" not in text:
            return [row]
    row = _without_tabs(row)
    text, indent = text_of(row), width_of(lead) if lead else 0
    if cell_len(text) <= width - indent:
        return [lead + row]
    hang = hang if indent + hang <= width // 2 else 0
    margin: Row = ((" " * (indent + hang), ""),)
    pieces = _split(row, _breaks(text, max(2, width - indent), max(2, width - indent - hang)))
    return [lead + pieces[0], *(margin + piece for piece in pieces[1:])]


def clip(row: Row, width: int) -> Row:
    """One row, ending in an ellipsis if it is too long."""
    row = _without_tabs(row)
    if width_of(row) <= width:
        return row
    kept: list[Span] = []
    for text, ink in row if width > 0 else ():
        if (size := cell_len(text)) >= width:
            return (*kept, (set_cell_size(text, width - 1) + "…", ink))
        kept.append((text, ink))
        width -= size
    return tuple(kept)


def window(row: Row, column: int, width: int) -> Row:
    """Exactly `width` cells, from `column` on. Half of a wide character becomes a space."""
    if not column and (spare := width - width_of(row)) >= 0:
        return (*row, (" " * spare, ""))
    spans: list[Span] = []
    for text, ink in row:
        if column >= (size := cell_len(text)):
            column -= size
        elif width > 0:
            text = Segment(text).split_cells(column)[1].text if column else text
            size, column = min(size - column, width), 0
            spans.append((set_cell_size(text, size), ink))
            width -= size
    return (*spans, (" " * width, ""))


def spread(left: Row, right: Row, width: int, fill: Span = (" ", "")) -> Row:
    """One row with `right` against the right edge. It is `left` that gives way."""
    room = width - width_of(right)
    if room < width // 2:
        right, room = (), width
    left = clip(left, room - bool(right))
    return (*left, (fill[0] * (room - width_of(left)), fill[1]), *right)


def tinted(row: Row, start: int, end: int, ink: Ink) -> Row:
    """The row with these characters in another ink."""
    spans: list[Span] = []
    for text, old in row:
        low, high = max(0, start), max(0, end)
        spans += [(text[:low], old), (text[low:high], ink), (text[high:], old)]
        start, end = start - len(text), end - len(text)
    return tuple(span for span in spans if span[0])


def _without_tabs(row: Row) -> Row:
    if not any("\t" in text for text, _ in row):
        return row
    spans, column = [], 0
    for text, ink in row:
        for index, part in enumerate(text.split("\t")):
            part = " " * (_TAB - column % _TAB) + part if index else part
            spans.append((part, ink))
            column += cell_len(part)
    return tuple(spans)


def _breaks(text: str, first_width: int, later_width: int) -> list[int]:
    """The offsets at which rows end."""
    ends, room, start = [], first_width, 0
    for match in _WORD.finditer(text):
        at, word = match.start(), match.group()
        bare = word.rstrip(" ")
        if cell_len(bare) > room:
            if at > start:
                ends.append(start := at)
                room = later_width
            if cell_len(bare) > room:
                for piece in chop_cells(bare, later_width)[:-1]:
                    ends.append(start := start + len(piece))
                word, room = text[start : match.end()], later_width
        room -= cell_len(word)
    return [*ends, len(text)]


def _split(row: Row, ends: list[int]) -> list[Row]:
    rows: list[Row] = []
    current: list[Span] = []
    offset = 0
    for text, ink in row:
        taken = 0
        while (cut := ends[len(rows)] - offset) < len(text):
            rows.append((*current, (text[taken:cut], ink)))
            current, taken = [], cut
        current.append((text[taken:], ink))
        offset += len(text)
    return [*rows, tuple(current)]
