"""A text that can be read from any row in either direction, and the part of it that is in view.

As in `less`, nothing is indexed or counted ahead, so the cost depends only on the rows asked for.
"""

from collections import deque
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple, Protocol

from msgspec import Struct
from textual.content import Content

HEADING = -1  # the offset of what comes before a section's first entry


class TextLayout(Struct, frozen=True):
    """All that decides how a text is broken into rows. Pages use only the first two."""

    width: int = 80
    wrap: bool = True
    root: str = ""  # paths are shown relative to it
    show_thinking: bool = True
    compact: bool = False  # with no diffs, and fewer lines of an error
    calls_open: bool = False


class Position(NamedTuple):
    """The address of one row. Positions sort in reading order."""

    section: int = 0  # the index of an iteration in a transcript, or of a line in a page
    offset: int = HEADING  # of an entry in the iteration's file
    part: int = 0  # a long entry is laid out in several
    row: int = 0

    @property
    def entry(self) -> "Position":
        """The first row of the same entry or line."""
        return Position(self.section, self.offset)


class Row(NamedTuple):
    """One row of a document, as it is laid out."""

    at: Position
    text: Content
    is_call: bool = False  # it is the first row of a tool call
    gutter: int = 0  # how many characters at its start are no part of the text, such as a number
    background: str = ""


class Document(Protocol):
    """What a viewer shows: a transcript or a page."""

    follows_end: bool  # a reader who scrolls to the end stays there as it grows

    @property
    def text_layout(self) -> TextLayout: ...

    def lay_out(self, text_layout: TextLayout) -> None:
        """Uses this layout from now on."""

    def forwards(self, start: Position) -> Iterator[Row]:
        """The rows from `start` to the end."""

    def backwards(self, before: Position | None = None) -> Iterator[Row]:
        """The rows from the one above `before`, or from the very last, to the first."""

    def height_of(self, at: Position) -> int:
        """How many rows the part at this position has; 0 if it is gone."""

    def fraction(self, at: Position) -> float:
        """Roughly how far down a position is, from 0 to 1."""

    def at_fraction(self, fraction: float) -> Position:
        """The inverse of `fraction`."""


class Viewport:
    """The rows of a document that are in view: its end, or a place that the reader chose."""

    def __init__(self, document: Document, top: Position | None = None) -> None:
        self.document = document
        self.height = 0
        self.top = top  # None while it follows the end
        self.cursor: Position | None = None  # the selected entry
        self.new_rows = 0  # added since it stopped following

    @property
    def following(self) -> bool:
        return self.top is None

    def resize(self, text_layout: TextLayout, height: int) -> None:
        """Lays the document out afresh if need be, with the same text at the top."""
        self.height = height
        document, top = self.document, self.top
        if text_layout == document.text_layout:
            return
        if top is None:
            document.lay_out(text_layout)
            return
        share = top.row / max(1, document.height_of(top))
        document.lay_out(text_layout)
        if new_height := document.height_of(top):
            self.top = top._replace(row=int(share * new_height))
        else:
            self.top = top.entry

    def visible_rows(self) -> list[Row]:
        if self.top is not None:
            rows = list(islice(self.document.forwards(self.top), self.height))
            # Only a text that is going to grow may leave room below its end.
            if len(rows) == self.height or self.document.follows_end:
                return rows
        return self._last_rows()

    def follow(self) -> None:
        self.top, self.cursor, self.new_rows = None, None, 0

    def hold(self) -> None:
        """Stops following, even if the end is in view."""
        if rows := self.visible_rows():
            self.top = rows[0].at

    def select(self, at: Position) -> None:
        self.hold()
        self.cursor = at.entry

    def go_to(self, top: Position) -> None:
        """Puts a position at the top, or goes to the end if that would then be in view."""
        row_below_view = next(islice(self.document.forwards(top), self.height, None), None)
        if row_below_view:
            self.top = top
            return
        self.follow()
        if not self.document.follows_end:
            self.hold()

    def reveal(self, at: Position) -> None:
        """Brings a row into view, with some rows above it, and stops following."""
        if all(row.at != at for row in self.visible_rows()):
            self.top = self.position_above(at, self.height // 3)
        self.hold()

    def scroll(self, by: int) -> None:
        rows = self.visible_rows()
        if not rows:
            return
        top = rows[0].at
        if by < 0:
            if (above := self.position_above(top, -by)) != top:
                self.top = above
        elif not self.following:
            last_passed = deque(islice(self.document.forwards(top), by + 1), maxlen=1)[0]
            self.go_to(last_passed.at)

    def position_above(self, at: Position, rows: int) -> Position:
        """The position this many rows further up, or else the very first."""
        passed = deque(islice(self.document.backwards(at), rows), maxlen=1)
        return passed[0].at if passed else at

    def _last_rows(self) -> list[Row]:
        return list(islice(self.document.backwards(), self.height))[::-1]
