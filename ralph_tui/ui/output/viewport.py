"""Which rows of a scrollback are in view: its end, or a place that the reader chose."""

from collections import deque
from itertools import islice

from ralph_tui.control.client import Activity
from ralph_tui.journal.state import Run
from ralph_tui.ui.output.entry_rows import WorktreeState
from ralph_tui.ui.output.scrollback import Line, Position, Scrollback

MOST_NEW_LINES = 100  # Counting stops here, so a flood costs nothing while one reads.


class Viewport:
    def __init__(self, scrollback: Scrollback) -> None:
        self.scrollback = scrollback
        self.height = 0
        self.new_lines = 0
        self.cursor: Position | None = None  # the selected entry
        self._top: Position | None = None

    @property
    def following(self) -> bool:
        return self._top is None

    @property
    def top(self) -> Position | None:
        return self._top

    def update(self, run: Run, activities: tuple[Activity, ...]) -> None:
        known = bool(self.scrollback.run.iterations)
        grown = self.scrollback.update(run, activities)
        count = len(self.scrollback.run.iterations)
        if count and any(at and at.iteration >= count for at in (self._top, self.cursor)):
            self.follow()
        for growth in grown if self._top and known else ():
            self.new_lines += self.scrollback.count_rows(growth, MOST_NEW_LINES - self.new_lines)

    def reshape(self, look: WorktreeState, height: int) -> None:
        self.height = height
        if look == self.scrollback.look:
            return
        top = self._top
        share = top.row / max(1, self.scrollback.height(top)) if top else 0
        self.scrollback.look = look
        if top:
            top = self.scrollback.settle(top)
            self._top = top._replace(row=round(share * self.scrollback.height(top)))

    def lines(self) -> list[Line]:
        if self._top:
            return list(islice(self.scrollback.forwards(self._top), self.height))
        return list(islice(self.scrollback.backwards(), self.height))[::-1]

    def follow(self) -> None:
        self._top, self.cursor, self.new_lines = None, None, 0

    def hold(self, top: Position | None = None) -> None:
        """Stop following, even if the end is in view."""
        self._top = top or next((line.at for line in self.lines()), None)

    def select(self, at: Position) -> None:
        self.hold()
        self.cursor = at.entry

    def reveal(self, at: Position) -> None:
        """Select an entry, and bring this row of it into view with some rows above."""
        if all(line.at != at for line in self.lines()):
            above = list(islice(self.scrollback.backwards(at), self.height // 3))
            self._top = above[-1].at if above else at
        self.select(at)

    def toggle(self, at: Position) -> None:
        """Open or close a call. One that opens near the bottom moves up to show what it holds."""
        self.select(at)
        self.scrollback.toggle(at)
        self._top = min(self._top or at.entry, at.entry)
        rows = islice(self.scrollback.forwards(at.entry), self.height)
        height = sum(line.at.entry == at.entry for line in rows)
        above = list(islice(self.scrollback.backwards(at.entry), self.height - height))
        self._top = max(self._top, above[-1].at if above else at.entry)

    def step(self, by: int) -> None:
        """To the next tool call in view; with none, the text moves by a row."""
        if not (by > 0 and self.following) and not self._select_call(by):
            self.scroll(by)
            if not self.following:
                self._select_call(by)

    def _select_call(self, by: int) -> bool:
        lines = self.lines()
        calls = [line.at for line in lines if line.is_call][::by]
        if (cursor := self.cursor) and any(line.at.entry == cursor for line in lines):
            calls = [at for at in calls if (at > cursor if by > 0 else at < cursor)]
        if calls:
            self.select(calls[0])
        return bool(calls)

    def go_to(self, top: Position) -> None:
        """Put a position at the top, or follow if the end would then be in view."""
        if next(islice(self.scrollback.forwards(top), self.height, None), None):
            self._top = top
        else:
            self.follow()

    def scroll(self, rows: int) -> None:
        if not (lines := self.lines()):
            return
        top = lines[0].at
        if rows < 0:
            if passed := deque(islice(self.scrollback.backwards(top), -rows), maxlen=1):
                self._top = passed[0].at
        elif self._top:
            self.go_to(deque(islice(self.scrollback.forwards(top), rows + 1), maxlen=1)[0].at)

    def iteration_in_view(self, lines: list[Line]) -> int:
        if self.following or not lines:
            return len(self.scrollback.run.iterations) - 1
        if self.cursor and any(line.at.entry == self.cursor for line in lines):
            return self.cursor.iteration
        # The first row may be the blank one above a rule, or the last of the iteration before.
        return lines[min(1, len(lines) - 1)].at.iteration
