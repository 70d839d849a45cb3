"""Draws the visible part of a page, and moves about in it. Its cost is that of one screen."""

import re
from bisect import bisect_left, bisect_right

from textual import events
from textual.message import Message

from ralph_tui.ui.details.marking import marked
from ralph_tui.ui.details.page import Line, Page
from ralph_tui.ui.details.subjects import Subject
from ralph_tui.ui.marks import ACCENT, FAINT
from ralph_tui.ui.output.rows import Row, Span, clip, spread, width_of, window, wrap
from ralph_tui.ui.painted import Painted, Spans

_WHEEL_ROWS = 3
_MOST_MARKS = 50  # on one line
_CURSOR = "on $primary 25%"

Position = tuple[int, int]  # a line, and a row of it


class Sheet(Painted):
    class Moved(Message):
        pass

    class Followed(Message):
        def __init__(self, subject: Subject) -> None:
            super().__init__()
            self.subject = subject

    def __init__(self) -> None:
        super().__init__()
        self.page = Page()
        self.wrapping = True
        self.pid = 0  # under the cursor
        self._pids: list[int] = []
        self._top: Position = (0, 0)
        self._sticks = False  # to the end, as the page grows
        self._pattern: re.Pattern[str] | None = None
        self._matches: list[int] = []
        self._match = -1  # a line
        self._anchors: list[int] = []
        self._laid_out: dict[int, list[Row]] = {}
        self._visible: list[Position] = []

    def load(self, page: Page, *, fresh: bool) -> None:
        """A page that is not `fresh` is a newer version of the one shown, and keeps its place."""
        if fresh:
            self._top, self._match, self.pid = (0, 0), -1, 0
        if fresh or page.at_end != self.page.at_end:
            self._sticks = page.at_end
        self.page = page
        self._anchors = [index for index, line in enumerate(page.lines) if line.anchor]
        self._pids = [line.pid for line in page.lines if line.pid]
        if self.pid not in self._pids:  # Never onto a neighbour: K may already be on its way.
            self.pid = self._pids[0] if self._pids else 0
        self._find_matches()
        self.lay_out()
        self._sticks &= page.at_end

    @property
    def whereabouts(self) -> list[str]:
        lines, top = self.page.lines, self._top[0]
        parts = []
        if self._pattern:
            nth, count = bisect_right(self._matches, self._match), len(self._matches)
            parts.append(f"match {nth or '-'} of {count:,}" if count else "no match")
        elif nth := bisect_right(self._anchors, top):
            name = lines[self._anchors[nth - 1]].anchor.rpartition("/")[2]
            parts.append(f"{name} {nth}/{len(self._anchors)}")
        if self._overflows:
            parts.append(f"{(self._visible[-1][0] + 1) / len(lines):.0%}")
        return parts

    @property
    def _overflows(self) -> bool:
        return bool(self._visible) and (self._top != (0, 0) or self._end() != (0, 0))

    def move(self, by: int) -> None:
        """Moves the cursor where there is one and it can go that way, else the page."""
        if self.pid and 0 <= (index := self._pids.index(self.pid) + by) < len(self._pids):
            self.pid = self._pids[index]
            self._reveal(next(i for i, line in enumerate(self.page.lines) if line.pid == self.pid))
        else:
            self.scroll_rows(by)

    def scroll_rows(self, by: int) -> None:
        self._go(self._shifted(self._top, by))

    def go_to_line(self, index: int) -> None:
        self._go((index, 0))

    def go_to_end(self) -> None:
        self.go_to_line(len(self.page.lines))
        self._sticks |= self.page.partial  # The end is still on its way.

    def search(self, text: str) -> None:
        """Letter case counts only when the text has a capital."""
        flags = re.IGNORECASE if text == text.lower() else re.NOFLAG
        self._pattern = re.compile(re.escape(text), flags) if text else None
        self._find_matches()
        self._match = self._top[0] - 1
        if self._matches:
            self.jump(1)
        self.lay_out()

    @property
    def searching(self) -> bool:
        return self._pattern is not None

    def jump(self, by: int) -> None:
        """To the next or previous match; with no search, file."""
        stops, here = (
            (self._matches, self._match) if self._pattern else (self._anchors, self._top[0])
        )
        index = bisect_right(stops, here) if by > 0 else bisect_left(stops, here) - 1
        if self._pattern and stops:
            self._match = stops[index % len(stops)]
            self._laid_out.clear()
            self._reveal(self._match)
        elif not self._pattern and index < len(stops):
            self.go_to_line(stops[index] if index >= 0 else 0)

    def lay_out(self) -> None:
        self._laid_out.clear()
        self._settle()

    def _find_matches(self) -> None:
        found = self._pattern.search if self._pattern else None
        lines = enumerate(self.page.lines)
        self._matches = [index for index, line in lines if found(line.text)] if found else []

    def _reveal(self, index: int) -> None:
        seen = (index, 0) in self._visible and (index, len(self._rows(index)) - 1) in self._visible
        self._go(self._top if seen else self._shifted((index, 0), -(self.size.height // 3)))

    def _go(self, top: Position) -> None:
        self._top, self._sticks = top, False
        self._sticks = self.page.at_end and top >= self._end()
        self._settle()

    def _settle(self) -> None:
        self._visible = []
        if self.page.lines and self.size.height:
            if len(self._laid_out) > 20 * self.size.height:
                self._laid_out.clear()
            index, row = self._end() if self._sticks else min(self._top, self._end())
            self._top = index, row = index, min(row, len(self._rows(index)) - 1)
            while index < len(self.page.lines) and len(self._visible) < self.size.height:
                self._visible += [(index, each) for each in range(row, len(self._rows(index)))]
                index, row = index + 1, 0
            del self._visible[self.size.height :]
        self.refresh()
        self.post_message(self.Moved())

    def _end(self) -> Position:
        """The top at which the last row is at the bottom."""
        count, height = len(self.page.lines), self.size.height
        if self._top[0] + 2 * height < count and not self._sticks:
            return count - 1, 0  # Far away: no need to lay it out.
        return self._shifted((count, 0), -height)

    def _shifted(self, position: Position, by: int) -> Position:
        index, row = min(position[0], len(self.page.lines)), position[1] + by
        while row < 0 and index:
            index -= 1
            row += len(self._rows(index))
        while index < len(self.page.lines) and row >= len(self._rows(index)):
            row -= len(self._rows(index))
            index += 1
        return index, max(0, row)

    def _rows(self, index: int) -> list[Row]:
        if index not in self._laid_out:
            line, width = self.page.lines[index], max(4, self.size.width - 2)
            row = line.paint() if line.paint else line.row
            style = "reverse bold underline" if index == self._match else "reverse"
            for found in (
                [*self._pattern.finditer(line.text)][:_MOST_MARKS] if self._pattern else ()
            ):
                row = marked(row, *found.span(), style)
            self._laid_out[index] = _fit(line, row, width, self.wrapping)
        return self._laid_out[index]

    def rows(self) -> list[Spans]:
        width = max(0, self.size.width - 1)
        rows: list[Spans] = []
        for (index, nth), bar in zip(self._visible, self._bar(), strict=False):
            line = self.page.lines[index]
            chosen = bool(line.pid) and line.pid == self.pid
            background = _CURSOR if chosen else line.background
            row = window((("▌" if chosen else " ", ACCENT), *self._rows(index)[nth]), 0, width)
            rows.append((*((text, (background, ink)) for text, ink in row), bar))
        return rows

    def _bar(self) -> list[Span]:
        count, height = len(self.page.lines), self.size.height
        if not self._overflows:
            return [(" ", "")] * height
        size = max(1, (self._visible[-1][0] + 1 - self._top[0]) * height // count)
        first = min(round(self._top[0] * height / count), height - size)
        return [("▐", ACCENT) if first <= y < first + size else ("▕", FAINT) for y in range(height)]

    def on_resize(self) -> None:
        self.lay_out()

    def on_show(self) -> None:
        self.lay_out()

    def on_mouse_scroll_up(self, event: events.MouseScrollUp) -> None:
        event.stop()
        self.scroll_rows(-_WHEEL_ROWS)

    def on_mouse_scroll_down(self, event: events.MouseScrollDown) -> None:
        event.stop()
        self.scroll_rows(_WHEEL_ROWS)

    def on_click(self, event: events.Click) -> None:
        if not 0 <= event.y < len(self._visible):
            return
        line = self.page.lines[self._visible[event.y][0]]
        if line.pid:
            self.pid = line.pid
            self.refresh()
        elif not isinstance(line.link, str):
            self.post_message(self.Followed(line.link))
        for index in self._anchors:
            if self.page.lines[index].anchor == line.link:
                self.go_to_line(index)


def _fit(line: Line, row: Row, width: int, wrapping: bool) -> list[Row]:
    if line.wraps or (line.wraps is None and wrapping):
        rows = wrap(row, max(2, width - width_of(line.lead)))
        margin: Row = ((" " * width_of(line.lead), ""),)
        return [(margin if index else line.lead) + each for index, each in enumerate(rows)]
    if line.right or line.fill[0] != " ":
        return [spread(line.lead + row, line.right, width, line.fill)]
    return [line.lead + clip(row, width - width_of(line.lead))]
