"""The search box and the search in hand: what was typed, where to look, and the last match."""

import asyncio
from collections.abc import Callable
from threading import Event

from ralph_tui.text import plain
from ralph_tui.ui.marks import ACCENT, MUTED, WARNING
from ralph_tui.ui.output.rows import Row, spread, text_of, tinted
from ralph_tui.ui.output.scrollback import Position
from ralph_tui.ui.output.search import Query, Search
from ralph_tui.ui.output.viewport import Viewport

_LONGEST_QUERY = 200


class Finder:
    def __init__(self, changed: Callable[[], None]) -> None:
        self.typing = True
        self.whole_run = False
        self.query = Query("")
        self.match: Position | None = None
        self._changed = changed
        self._news = ""
        self._cancelled = Event()

    def cancel(self) -> None:
        self._cancelled.set()
        self._news = ""

    def type(self, text: str) -> None:
        self.query = Query((self.query.text + plain(text))[:_LONGEST_QUERY])

    def edit(self, key: str) -> None:
        text = self.query.text
        if key in ("tab", "shift+tab"):
            self.whole_run = not self.whole_run
        elif key == "backspace":
            self.query = Query(text[:-1])
        elif key == "ctrl+w":
            self.query = Query(text[: text.rstrip().rfind(" ") + 1])
        elif key == "ctrl+u":
            self.query = Query("")

    async def find(self, view: Viewport, by: int) -> None:
        self.cancel()
        self._cancelled = cancelled = Event()
        scrollback, lines = view.scrollback, view.lines()
        if not lines:
            return
        current = view.iteration_in_view(lines)
        if self.match and any(line.at == self.match for line in lines):
            start = self.match
        else:  # What is in view comes first.
            edge = lines[0 if by > 0 else -1].at
            start = edge._replace(row=edge.row - by)
        iterations = scrollback.run.iterations
        # The first checks take a few rows, so most of what is in view is the iteration below.
        last = current if iterations[current].number else min(current + 1, len(iterations) - 1)
        indexes = range(len(iterations)) if self.whole_run else range(current, last + 1)
        files = [(index, scrollback.path(index)) for index in indexes]
        search = Search(self.query, files, scrollback.look, scrollback.raw, start, by, cancelled)
        self._news = "searching…"
        self._changed()
        try:
            hit = await asyncio.to_thread(search.run)
        except asyncio.CancelledError:
            cancelled.set()
            raise
        if cancelled.is_set():
            return
        number = 0 if self.whole_run else iterations[last].number
        missed = f"no match in #{number}" if number else "no match"
        self._news = missed if not hit else "wrapped round" if hit.wrapped else ""
        if hit and hit.at.iteration < len(scrollback.run.iterations):
            if hit.in_body and not scrollback.is_open(hit.at):
                scrollback.toggle(hit.at)
            view.reveal(hit.at)
            self.match = hit.at
        self._changed()

    def marked(self, row: Row, at: Position) -> Row:
        if self.query.text:
            ink = f"bold underline reverse {ACCENT}" if at == self.match else f"reverse {WARNING}"
            for match in list(self.query.pattern.finditer(text_of(row)))[:50]:
                row = tinted(row, *match.span(), ink)
        return row

    def box(self, width: int) -> Row:
        scope = "whole run" if self.whole_run else "this iteration"
        text = self.query.text[-max(1, width // 2 - 4) :]
        left: Row = (("/", f"bold {ACCENT}"), (text, "bold"), (" " * self.typing, "reverse"))
        right: Row = ((scope, ACCENT), (" · tab" if self.typing else " · ] [ esc", MUTED))
        if self._news:
            right = ((self._news, WARNING), (f" · {scope}" if width > 60 else "", MUTED))
        return spread(left, right, width)
