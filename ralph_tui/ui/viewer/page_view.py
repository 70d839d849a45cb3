"""Shows a page in the viewer, with its links, its files and a cursor on its processes."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator

from textual.message import Message
from textual.reactive import var

from ralph_tui.ui.keys import KEYS, bindings
from ralph_tui.ui.pages.page import Line, Page, Subject
from ralph_tui.ui.rows import dotted
from ralph_tui.ui.theme import SELECTED
from ralph_tui.ui.viewer.search import Finder, Search, SearchMatch
from ralph_tui.ui.viewer.viewer import Viewer
from ralph_tui.ui.viewer.viewport import Position, Row, TextLayout, Viewport

_CACHED_LINES = 1000


class PageDocument:
    """A page's lines as a `Document`. Each line is a section, laid out when it is first seen."""

    def __init__(self, page: Page, text_layout: TextLayout, *, folded: bool = False) -> None:
        self.follows_end = page.follows_end
        self.text_layout = text_layout
        self._lines = [line.folded or line for line in page.lines] if folded else page.lines
        self._laid_out: dict[int, list[Row]] = {}

    def lay_out(self, text_layout: TextLayout) -> None:
        self.text_layout = text_layout
        self._laid_out.clear()

    def forwards(self, start: Position) -> Iterator[Row]:
        for index in range(start.section, len(self._lines)):
            rows = self._rows(index)
            if index == start.section:
                rows = rows[min(start.row, len(rows) - 1) :]
            yield from rows

    def backwards(self, before: Position | None = None) -> Iterator[Row]:
        end = before or Position(len(self._lines))
        for index in reversed(range(min(end.section + 1, len(self._lines)))):
            yield from (row for row in reversed(self._rows(index)) if row.at < end)

    def height_of(self, at: Position) -> int:
        if at.section >= len(self._lines):
            return 0
        return len(self._rows(at.section))

    def fraction(self, at: Position) -> float:
        return (at.section + at.row / self.height_of(at)) / len(self._lines)

    def at_fraction(self, fraction: float) -> Position:
        return Position(int(fraction * len(self._lines)))

    def find(self, search: Search) -> SearchMatch | None:
        """Each line that holds the text counts as one match."""
        pattern = search.query.pattern
        found = [index for index, line in enumerate(self._lines) if pattern.search(line.text.plain)]
        if not found:
            return None
        if search.direction > 0:
            nth = bisect_left(found, search.start.section)
        else:
            nth = bisect_right(found, search.start.section) - 1
        if 0 <= nth < len(found) and not search.is_past_start(self._match_in(found[nth], search)):
            nth += search.direction
        nth %= len(found)
        label = f"match {nth + 1:,} of {len(found):,}"
        return SearchMatch(self._match_in(found[nth], search), label=label)

    def _match_in(self, index: int, search: Search) -> Position:
        texts = [row.text[row.gutter :] for row in self._lay_out_line(index)]
        return Position(index, row=next(iter(search.query.matching_rows(texts)), 0))

    def _rows(self, index: int) -> list[Row]:
        if index not in self._laid_out:
            if len(self._laid_out) > _CACHED_LINES:
                self._laid_out.clear()
            self._laid_out[index] = self._lay_out_line(index)
        return self._laid_out[index]

    def _lay_out_line(self, index: int) -> list[Row]:
        line = self._lines[index].in_full()
        texts = line.rows(self.text_layout.width, wrap_code=self.text_layout.wrap)
        gutter, background = len(line.gutter), line.background
        return [
            Row(Position(index, row=number), text, gutter=gutter, background=background)
            for number, text in enumerate(texts)
        ]


class PageView(Viewer):
    """A viewer of one page at a time."""

    BINDINGS = bindings(KEYS, "details")

    position_label: var[str] = var("", init=False)  # the file in view, and how far down it is

    class LinkClicked(Message):
        """The user clicked a line that leads to another page."""

        def __init__(self, subject: Subject) -> None:
            super().__init__()
            self.subject = subject

    def __init__(self) -> None:
        self.page = Page()
        self._document = PageDocument(self.page, TextLayout())
        super().__init__(Viewport(self._document, Position()))
        self.selected_pid: int | None = None
        self._is_folded = False  # It stays so from page to page.
        self._file_lines: list[int] = []  # the index of the line at which each file begins
        self._process_lines: dict[int, int] = {}  # by pid

    def open_page(self, page: Page) -> None:
        """Shows another page, from its top or, if it follows its end, from there."""
        self.selected_pid = None
        self.forget_positions()
        self.viewport.top = None if page.follows_end else Position()
        self._set_page(page)

    def update_page(self, page: Page) -> None:
        """Shows a newer version of the same page, at the same place."""
        if page.follows_end and not self.page.follows_end:
            self.viewport.follow()
        elif self.viewport.following and not (page.follows_end or self.page.partial):
            self.viewport.hold()
        self._set_page(page)

    def _set_page(self, page: Page) -> None:
        self.page = page
        self.visible_rows = []
        self.viewport.document = self._document = PageDocument(
            page, self.text_layout, folded=self._is_folded
        )
        self._file_lines = [index for index, line in enumerate(page.lines) if line.starts_file]
        self._process_lines = {line.pid: index for index, line in enumerate(page.lines) if line.pid}
        # When its process ends, the cursor must not move to a neighbour: K may be on its way.
        if self.selected_pid not in self._process_lines:
            self.selected_pid = next(iter(self._process_lines), None)
        self.redraw()

    def redraw(self) -> None:
        super().redraw()
        self.position_label = dotted(self._file_label(), self._percent_label())

    def _file_label(self) -> str | None:
        if not self.visible_rows:
            return None
        nth = bisect_right(self._file_lines, self.visible_rows[0].at.section)
        if not nth:
            return None
        path = self.page.lines[self._file_lines[nth - 1]].starts_file or ""
        return f"{path.rpartition('/')[2]} {nth}/{len(self._file_lines)}"

    def _percent_label(self) -> str | None:
        if self.shows_everything:
            return None
        return f"{(self.visible_rows[-1].at.section + 1) / len(self.page.lines):.0%}"

    def finder(self) -> Finder:
        return self._document.find

    def query_changed(self) -> None:
        self.find(1)

    def is_selected(self, row: Row) -> bool:
        return self.selected_pid is not None and self._line_of(row).pid == self.selected_pid

    def background_of(self, row: Row) -> str:
        return SELECTED if self.is_selected(row) else row.background

    def click_row(self, row: Row) -> None:
        line = self._line_of(row)
        if line.pid:
            self.selected_pid = line.pid
        elif line.folded and line.ruled:
            self.action_toggle_fold()
        elif isinstance(line.link, str):
            for index in self._file_lines:
                if self.page.lines[index].starts_file == line.link:
                    self.viewport.go_to(Position(index))
        elif line.link:
            self.post_message(self.LinkClicked(line.link))

    def action_toggle_fold(self) -> None:
        if any(line.folded for line in self.page.lines):
            self._is_folded = not self._is_folded
            self.forget_positions()
            self._set_page(self.page)

    def action_move(self, by: int) -> None:
        """Moves the cursor if there is one and it can go that way, and otherwise scrolls."""
        pids = list(self._process_lines)
        if self.selected_pid and 0 <= (index := pids.index(self.selected_pid) + by) < len(pids):
            self.selected_pid = pids[index]
            self.viewport.reveal(Position(self._process_lines[self.selected_pid]))
            self.redraw()
        else:
            self.scroll_rows(by)

    async def action_jump(self, direction: int) -> None:
        """Goes to the next or previous match or, with no search, file."""
        if self.search_query:
            self.find(direction)
            return
        if not self.visible_rows:
            return
        top = self.visible_rows[0].at.section
        if direction > 0:
            target = next((index for index in self._file_lines if index > top), top)
        else:
            target = max((index for index in self._file_lines if index < top), default=0)
        self.viewport.go_to(Position(target))
        self.redraw()

    def _line_of(self, row: Row) -> Line:
        return self.page.lines[row.at.section]
