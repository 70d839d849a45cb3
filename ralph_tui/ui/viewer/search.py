"""Searching a document: the query, the search bar, and what a document's finder takes and gives."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from threading import Event
from typing import NamedTuple

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal
from textual.content import Content
from textual.widgets import Input, Static

from ralph_tui.ui.theme import KEY
from ralph_tui.ui.viewer.viewport import Position

_LONGEST_QUERY = 200
_LAYOUT_CHARACTERS = re.compile("[ │┃]")


class Query:
    """Literal text to find. Case counts only when it has a capital."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.case_counts = text != text.lower()
        self._flags = re.NOFLAG if self.case_counts else re.IGNORECASE
        self.pattern = re.compile(re.escape(text), self._flags)

    def matching_rows(self, rows: Sequence[Content]) -> list[int]:
        """The indexes of the rows to show, for a text that is known to match."""
        if found := [index for index, row in enumerate(rows) if self.pattern.search(row.plain)]:
            return found
        # The match is wrapped over two rows, or is in what a row leaves out.
        texts = [_LAYOUT_CHARACTERS.sub("", row.plain) for row in rows]
        wanted = re.escape(_LAYOUT_CHARACTERS.sub("", self.text))
        match = re.search(wanted, "".join(texts), self._flags)
        characters_before = match.start() if match else 0
        for index, text in enumerate(texts):
            characters_before -= len(text)
            if characters_before < 0:
                return [index]
        return []


class Search(NamedTuple):
    """A request for the first match past `start`, going round the end if need be."""

    query: Query
    start: Position
    direction: int  # 1 or -1
    cancelled: Event

    def is_past_start(self, at: Position) -> bool:
        if self.direction > 0:
            return at > self.start
        return at < self.start


class SearchMatch(NamedTuple):
    """Where a search found its text."""

    at: Position
    in_call: bool = False  # it is inside a tool call, which must be open to show it
    label: str | None = None  # such as "match 2 of 7", if the matches were counted


Finder = Callable[[Search], SearchMatch | None]  # It is called on a thread.


class SearchInput(Input):
    """A text box whose editing keys stay in order with the letters, however fast they come."""

    BINDINGS = [
        replace(binding, priority=True) for binding in Binding.make_bindings(Input.BINDINGS)
    ]


class SearchBar(Horizontal):
    """The row at the bottom of a viewer: the text box, and how the search went."""

    def __init__(self, label: str = "/") -> None:
        super().__init__()
        self._label = label
        self.box = SearchInput(compact=True, max_length=_LONGEST_QUERY, select_on_focus=False)
        self.box.cursor_blink = False
        self._status = Static()
        self._status_text = Content()

    def compose(self) -> ComposeResult:
        yield Static(Content.styled(self._label, KEY))
        yield self.box
        yield self._status

    def show_status(self, text: Content) -> None:
        if not text.is_same(self._status_text):
            self._status_text = text
            self._status.update(text)
