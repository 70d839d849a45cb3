"""A page is a list of lines that know nothing of the screen's width."""

from collections.abc import Callable, Iterable, Sequence

from msgspec import Struct

from ralph_tui.journal.state import Run
from ralph_tui.journal.store import RunFolder
from ralph_tui.text import one_line
from ralph_tui.ui.details.subjects import Subject
from ralph_tui.ui.marks import FAINT, MARKS, MUTED
from ralph_tui.ui.output.rows import Ink, Row, Span, lines_of, text_of


class Line(Struct, frozen=True):
    row: Row = ()
    lead: Row = ()  # a gutter, which is neither searched nor repeated when the line wraps
    right: Row = ()
    fill: Span = (" ", "")  # between the row and `right`
    background: str = ""
    wraps: bool | None = False  # None leaves it to the user
    paint: Callable[[], Row] | None = None  # the row in colours that are costly to work out
    anchor: str = ""  # the file that begins here
    link: str | Subject = ""  # where a click leads: an anchor, or another page
    pid: int = 0  # a process, on which the cursor can rest

    @property
    def text(self) -> str:
        return text_of(self.row)


class Page(Struct, frozen=True):
    lines: Sequence[Line] = ()
    title: str = ""
    note: str = ""  # in the bottom border
    copy: tuple[str, str] | None = None  # what `y` takes, and its name; else the page's text
    earlier: tuple[RunFolder, Run] | None = None  # for a transcript that the view lacks
    at_end: bool = False
    partial: bool = False  # a fuller version is on its way
    stale_after: float = 0  # seconds; 0 for a page that changes only with the view


BLANK = Line()


def span(text: str, ink: Ink = "") -> Span:
    return one_line(text, 2000), ink


def badge(state: str) -> Row:
    glyph, ink = MARKS[state]
    return ((f"{glyph} ", ink),)


def prose(text: str, ink: Ink = "", lead: Row = ()) -> list[Line]:
    margin: Row = ((" " * len(text_of(lead)), ""),) if lead else ()
    return [
        Line(((line, ink),), margin if index else lead, wraps=True)
        for index, line in enumerate(lines_of(text) if text else ())
    ]


def heading(text: str, right: Row = ()) -> Line:
    right = ((" ", ""), *right) if right else ()
    return Line((span(text, "bold"), (" ", "")), right=right, fill=("─", FAINT))


def section(title: str, lines: Sequence[Line]) -> list[Line]:
    return [BLANK, heading(title), *lines] if lines else []


def facts(parts: Iterable[str]) -> str:
    return " · ".join(filter(None, parts))


def hint(title: str, advice: str) -> list[Line]:
    return [*prose(title, "bold"), *prose(advice, MUTED)]
