"""Small pieces of text layout. All take and give `Content`, which is never read as markup."""

from collections.abc import Iterable, Sequence

from textual.content import Content

from ralph_tui.text import one_line
from ralph_tui.ui.marks import MARKS, MUTED

EMPTY = Content("")
DOT = Content.styled(" · ", MUTED)
_BARS = "▁▂▃▄▅▆▇"  # A full block would run into the line above.


def words(text: str, style: str = "", limit: int = 500) -> Content:
    """Anyone's text, made safe and put on one line."""
    safe = one_line(text, limit)
    return Content.styled(safe, style) if style else Content(safe)


def mark(name: str) -> Content:
    return Content.styled(*MARKS[name])


def joined(parts: Iterable[Content], between: Content = DOT) -> Content:
    return between.join([part for part in parts if part])


def sparkline(values: Sequence[float]) -> str:
    top = max(values, default=0) or 1
    return "".join(_BARS[round(max(0, value) / top * (len(_BARS) - 1))] for value in values)


def spread(left: Content, right: Content, width: int) -> Content:
    """Exactly `width` cells. The left side gives way, with an ellipsis."""
    room = width - right.cell_length - 1
    if not right or room < min(8, left.cell_length):
        return left.truncate(max(width, 1), ellipsis=True, pad=True)
    return Content.assemble(left.truncate(max(room, 1), ellipsis=True, pad=True), " ", right)


def hanging(line: Content, width: int, hang: int) -> list[Content]:
    """Wrapped, with what follows the first `hang` characters kept in a column of its own."""
    if line.cell_length <= width or width <= 0:
        return [line]
    if width < 2 * hang:
        return line.wrap(width)
    first, *rest = line[hang:].wrap(width - hang)
    return [line[:hang] + first, *(Content(" " * hang) + row for row in rest)]
