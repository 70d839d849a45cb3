"""Which rows of a scrollback are in view: its end, or a place that the reader chose."""

from collections import deque
from itertools import islice

from ralph_tui.record.control import Activity
from ralph_tui.record.state import Run
from ralph_tui.ui.output.entry_rows import Look
from ralph_tui.ui.output.scrollback import Line, Position, Scrollback

MOST_NEW_LINES = 1000  # Counting stops here, so a flood costs nothing while one reads.


class Viewport:
    def __init__(self, scrollback: Scrollback) -> None:
        self.scrollback = scrollback
        self.height = 0
        self.new_lines = 0
        self._top: Position | None = None

    @property
    def following(self) -> bool:
        return self._top is None

    def update(self, run: Run, activities: tuple[Activity, ...]) -> None:
        grown = self.scrollback.update(run, activities)
        if self._top and self._top.iteration >= len(self.scrollback.run.iterations):
            self.follow()
        for growth in grown if self._top else ():
            self.new_lines += self.scrollback.count_rows(growth, MOST_NEW_LINES - self.new_lines)

    def reshape(self, look: Look, height: int) -> None:
        self.height = height
        if look == self.scrollback.look:
            return
        top = self._top
        share = top.row / max(1, self.scrollback.height(top)) if top else 0
        self.scrollback.look = look
        if top:
            self._top = top._replace(row=round(share * self.scrollback.height(top)))

    def lines(self) -> list[Line]:
        if self._top:
            return list(islice(self.scrollback.forwards(self._top), self.height))
        return list(islice(self.scrollback.backwards(), self.height))[::-1]

    def follow(self) -> None:
        self._top, self.new_lines = None, 0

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
