"""What the output pane shows and how: the place, the look, the selection and the search."""

from typing import TYPE_CHECKING

from msgspec.structs import replace

from ralph_tui.control.client import Activity
from ralph_tui.journal.state import Run
from ralph_tui.journal.store import RunFolder
from ralph_tui.ui.output.canvas import Drawn
from ralph_tui.ui.output.entry_rows import WorktreeState, copy_text
from ralph_tui.ui.output.frame import bars
from ralph_tui.ui.output.rows import text_of, width_of
from ralph_tui.ui.output.scrollback import Line, Position, Scrollback
from ralph_tui.ui.output.selection import Point, Selection
from ralph_tui.ui.output.viewport import Viewport

if TYPE_CHECKING:
    from ralph_tui.ui.output.finder import Finder

_PAN_COLUMNS = 12


class Reader:
    def __init__(self, only: int | None) -> None:
        self.only = only
        self.task: str | None = None  # under lanes, the key of the one task to show
        self.shown: tuple[RunFolder, Run, tuple[Activity, ...]] | None = None
        self.look, self.column = WorktreeState(), 0
        self.lines: list[Line] = []  # as last drawn
        self.finder: Finder | None = None
        self.selection: Selection | None = None
        self.pressed: Point | None = None  # where the mouse button went down
        self._view: Viewport | None = None
        self._other: tuple[Viewport, Position | None] | None = None  # raw or not, and our way in

    @property
    def view(self) -> Viewport | None:
        """None until there is an iteration to show."""
        return self._view if self._view and self._view.scrollback.run.iterations else None

    def show(self, folder: RunFolder, run: Run, activities: tuple[Activity, ...]) -> None:
        self.shown = folder, run, activities
        if self._view is None or not self._view.scrollback.is_of(folder, run, self.task):
            self._view, self._other = Viewport(Scrollback(folder, self.only, self.task)), None
            self._forget_places()
        empty = not self.view
        self._view.update(run, activities)
        if empty and self.view and self.only is not None:
            self._view.hold(Position())

    def show_only(self, number: int | None) -> None:
        self.only, self._view = number, None
        if self.shown:
            self.show(*self.shown)

    def toggle_call(self) -> None:
        """The selected call, else the last in view."""
        if not (view := self.view):
            return
        calls = [line.at for line in self.lines if line.is_call]
        chosen = any(line.at.entry == view.cursor for line in self.lines)
        at = view.cursor if chosen else calls[-1] if calls else None
        if at and next(view.scrollback.forwards(at), Line(at, ())).is_call:
            self._forget_places()
            view.toggle(at)

    def toggle_raw(self) -> None:
        if not (old := self.view) or not self.shown:
            return
        folder, run, activities = self.shown
        fresh = Viewport(Scrollback(folder, self.only, self.task, raw=not old.scrollback.raw))
        view, way_in = self._other or (fresh, None)
        view.update(run, activities)
        view.reshape(self.look, old.height)
        if old.top is None:
            view.follow()
        elif old.top != way_in:  # Else we have not moved, and return to the very row.
            view.hold(view.scrollback.at_fraction(old.scrollback.fraction(old.top)))
        self._view, self._other = view, (old, view.top)
        self._forget_places()

    def restyle(self, **changes: object) -> None:
        self.look = replace(self.look, **changes)
        self._forget_places()
        if self.look.wrap:
            self.column = 0

    def pan(self, by: int) -> None:
        widest = max((width_of(line.row) for line in self.lines), default=0)
        most = 0 if self.look.wrap else widest - self.look.width
        self.column = max(0, min(self.column + by * _PAN_COLUMNS, most))

    def pan_to_match(self) -> None:
        if (finder := self.finder) and not self.look.wrap:
            for text in (text_of(line.row) for line in self.lines if line.at == finder.match):
                if match := finder.query.pattern.search(text):
                    end = width_of(((text[: match.end()], ""),))
                    self.column = 0 if end <= self.look.width else end - self.look.width // 2

    def close_search(self) -> None:
        if self.finder:
            self.finder.cancel()
        self.finder = None

    def chosen_text(self) -> str:
        if (view := self.view) and self.selection:
            return self.selection.text(view.scrollback)
        entry = view.scrollback.entry(view.cursor) if view and view.cursor else None
        return copy_text(entry) if entry else ""

    def draw(self, view: Viewport, width: int, height: int) -> list[Drawn]:
        if width != self.look.width:
            self._forget_places()
        self.look = replace(self.look, width=width, root=view.scrollback.run.start.root)
        view.reshape(self.look, height)
        self.lines = view.lines()
        drawn = [self._dressed(line, view) for line in self.lines]
        drawn += [Drawn()] * (height - len(drawn))
        beside = zip(drawn, bars(view, self.lines), strict=True)
        return [each._replace(bar=bar) for each, bar in beside]

    def _dressed(self, line: Line, view: Viewport) -> Drawn:
        row = line.row
        for marker in (self.finder, self.selection):
            row = marker.marked(row, line.at) if marker else row
        return Drawn(row, selected=line.at.entry == view.cursor, column=self.column)

    def _forget_places(self) -> None:
        """Rows are about to be numbered anew."""
        self.selection = self.pressed = None
        if self.finder:
            self.finder.cancel()
            self.finder.match = None
