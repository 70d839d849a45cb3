"""The one scrolling text widget: keys, wheel, scrollbar, selection and search for any document."""

import asyncio
from itertools import islice, takewhile, zip_longest
from threading import Event
from typing import NamedTuple

from msgspec.structs import replace
from rich.cells import cell_len
from textual import events
from textual.content import Content
from textual.screen import Screen
from textual.widgets import Input

from ralph_tui.errors import RalphError
from ralph_tui.text import plain, plural
from ralph_tui.ui.canvas import Canvas
from ralph_tui.ui.keys import KEYS, bindings
from ralph_tui.ui.rows import EMPTY, SPACE, character_at, concat, inline, joined, muted, window
from ralph_tui.ui.theme import ACCENT, FAINT, WARNING
from ralph_tui.ui.viewer.search import Finder, Query, Search, SearchBar, SearchMatch
from ralph_tui.ui.viewer.viewport import Position, Row, TextLayout, Viewport

WHEEL_ROWS = 3
CURSOR = Content.styled("▌", ACCENT)
MARGINS = 2  # the cursor's column and the scrollbar's

_PAN_COLUMNS = 12
_MOST_HIGHLIGHTS = 50  # on one row
_MOST_SELECTED_ROWS = 10_000
_TRACK = Content.styled("▕", FAINT)


def is_typing(screen: Screen[object]) -> bool:
    """True while a search box has the focus."""
    return isinstance(screen.focused, Input)


class TextPoint(NamedTuple):
    """One character of a document."""

    at: Position
    character: int


class TextSelection(NamedTuple):
    """Text chosen with the mouse. It is held by position, so it stays put as the view scrolls."""

    first: TextPoint
    last: TextPoint

    def span_in(self, row: Row) -> tuple[int, int]:
        """The start and end of the selected characters of a row."""
        if not self.first.at <= row.at <= self.last.at:
            return 0, 0
        start, end = 0, len(row.text)
        if row.at == self.first.at:
            start = self.first.character
        if row.at == self.last.at:
            end = self.last.character + 1
        return start, end


class Viewer(Canvas, can_focus=True):
    """Shows a viewport. A subclass supplies the document, its finder and what a click does."""

    BINDINGS = bindings(KEYS, "pane")

    def __init__(self, viewport: Viewport) -> None:
        super().__init__()
        self.viewport = viewport
        self.text_layout = TextLayout()
        self.visible_rows: list[Row] = []
        self.search_query: Query | None = None
        self._column = 0  # the first in view
        self._selection: TextSelection | None = None
        self._pressed_at: TextPoint | None = None
        self._dragging_scrollbar = False
        self._search_bar: SearchBar | None = None  # mounted for the first search
        self._search_is_open = False
        self._search_result: str | None = None
        self._search_cancelled = Event()
        self._match: Position | None = None

    # What a subclass supplies

    def finder(self) -> Finder:
        """The function that searches the document as it is now."""
        raise NotImplementedError

    def search_scope(self) -> Content:
        """What the search bar says about where it looks."""
        return EMPTY

    def no_match_message(self) -> str:
        return "no match"

    def show_match(self, match: SearchMatch) -> None:
        self.viewport.reveal(match.at)

    def is_selected(self, row: Row) -> bool:
        return row.at.entry == self.viewport.cursor

    def background_of(self, row: Row) -> str:
        return row.background

    def click_row(self, row: Row) -> None:
        """Responds to a click that was no drag."""

    def pinned_rows(self) -> list[Content]:
        """Rows that stay below the text, wherever that is scrolled to."""
        return []

    # Drawing

    def rows(self) -> list[Content]:
        pinned = self.pinned_rows()
        width, height = self.size.width - MARGINS, self.size.height - len(pinned)
        if self._search_is_open:
            height -= 1
        if width <= 0:
            return []
        if width != self.text_layout.width:
            self.change_layout(width=width)
        self.viewport.resize(self.text_layout, height)
        self.visible_rows = self.viewport.visible_rows()
        pairs = zip_longest(self.visible_rows, self._scrollbar())
        return [self._draw_row(row, width, bar) for row, bar in pairs] + pinned

    @property
    def shows_end(self) -> bool:
        rows = self.visible_rows
        if self.viewport.following or not rows or len(rows) < self.viewport.height:
            return True
        return len(list(islice(self.viewport.document.forwards(rows[-1].at), 2))) < 2

    @property
    def shows_everything(self) -> bool:
        return not self.visible_rows or (self.visible_rows[0].at == Position() and self.shows_end)

    def change_layout(self, **changes: object) -> None:
        self.text_layout = replace(self.text_layout, **changes)
        self.forget_positions()
        if self.text_layout.wrap:
            self._column = 0

    def forget_positions(self) -> None:
        """Drops the selection and the current match, because the rows are numbered anew."""
        self._selection = self._pressed_at = self._match = None
        self._cancel_search()

    def _draw_row(self, row: Row | None, width: int, bar: Content) -> Content:
        if row is None:
            return concat(Content.blank(width + 1), bar)
        text = self._highlight_matches(row)
        if self._selection:
            text = text.stylize("reverse", *self._selection.span_in(row))
        margin = CURSOR if self.is_selected(row) else SPACE
        drawn = concat(margin, window(text, self._column, width), bar)
        return drawn.stylize_before(self.background_of(row), end=-1)

    def _highlight_matches(self, row: Row) -> Content:
        text = row.text
        if self.search_query is None:
            return text
        style = f"reverse {WARNING}"
        if row.at == self._match:
            style = f"bold underline reverse {ACCENT}"
        matches = self.search_query.pattern.finditer(text.plain, row.gutter)
        for match in islice(matches, _MOST_HIGHLIGHTS):
            text = text.stylize(style, *match.span())
        return text

    def _scrollbar(self) -> list[Content]:
        document, height = self.viewport.document, self.viewport.height
        if self.shows_everything:
            return [SPACE] * height
        top = document.fraction(self.visible_rows[0].at)
        bottom = document.fraction(self.visible_rows[-1].at)
        size = max(1, round((bottom - top) * height))
        start = height - size
        if not self.shows_end:
            start = min(start, round(top * height))
        thumb = Content.styled("▐", FAINT if self.viewport.following else ACCENT)
        return [_TRACK] * start + [thumb] * size + [_TRACK] * (height - start - size)

    # Keys

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return not is_typing(self.screen)

    def action_move(self, by: int) -> None:
        self.scroll_rows(by)

    def action_page(self, by: int) -> None:
        self.scroll_rows(by * max(1, self.viewport.height - 1))

    def action_first(self) -> None:
        self.viewport.cursor = None
        self.viewport.go_to(Position())
        self.redraw()

    def action_last(self) -> None:
        self.viewport.follow()
        self.redraw()

    def action_toggle_wrap(self) -> None:
        self.change_layout(wrap=not self.text_layout.wrap)
        self.redraw()

    def action_pan(self, by: int) -> None:
        if not self.text_layout.wrap:
            widest = max((row.text.cell_length for row in self.visible_rows), default=0)
            last_column = widest - self.text_layout.width
            self._column = max(0, min(self._column + by * _PAN_COLUMNS, last_column))
            self.redraw()

    def action_copy(self) -> None:
        text = self.selected_text()
        if not text:
            raise RalphError("Select something first: press k, click, or drag.")
        self.app.copy_to_clipboard(text)
        self.notify(f"Copied {plural(len(text.splitlines()), 'line')}.", timeout=2)

    def scroll_rows(self, by: int) -> None:
        self.viewport.scroll(by)
        self.redraw()

    def selected_text(self) -> str | None:
        """The text that was dragged over, as it is drawn."""
        selection = self._selection
        if selection is None:
            return None
        rows = self.viewport.document.forwards(selection.first.at)
        selected = takewhile(lambda row: row.at <= selection.last.at, rows)
        return "\n".join(
            row.text.plain[slice(*selection.span_in(row))].rstrip()
            for row in islice(selected, _MOST_SELECTED_ROWS)
        )

    def clear_search_and_selection(self) -> bool:
        """Returns whether there was either."""
        had_either = self._search_is_open or self._selection is not None
        self._selection = None
        self._close_search()
        return had_either

    # The mouse

    def on_mouse_scroll_up(self, event: events.MouseScrollUp) -> None:
        self._turn_wheel(event, -1)

    def on_mouse_scroll_down(self, event: events.MouseScrollDown) -> None:
        self._turn_wheel(event, 1)

    def on_mouse_scroll_left(self) -> None:
        self.action_pan(-1)

    def on_mouse_scroll_right(self) -> None:
        self.action_pan(1)

    def on_mouse_down(self, event: events.MouseDown) -> None:
        spot = event.screen_offset - self.content_region.offset
        is_on_text = 0 <= spot.x < self.size.width and 0 <= spot.y < self.viewport.height
        if event.button != 1 or not is_on_text or not self.visible_rows:
            return
        self.capture_mouse()
        self._selection = None
        self._pressed_at = self._point_at(*spot)
        self._dragging_scrollbar = spot.x == self.size.width - 1
        if self._dragging_scrollbar:
            self._drag_scrollbar(spot.y)
        self.redraw()

    def on_mouse_move(self, event: events.MouseMove) -> None:
        if self._pressed_at is None or not self.visible_rows:
            return
        x, y = event.screen_offset - self.content_region.offset
        if self._dragging_scrollbar:
            self._drag_scrollbar(y)
        else:
            self._drag_selection(self._pressed_at, x, y)
        self.redraw()

    def on_mouse_up(self, event: events.MouseUp) -> None:
        self.release_mouse()
        pressed_at, self._pressed_at = self._pressed_at, None
        is_below_text = event.screen_y - self.content_region.y >= len(self.visible_rows)
        if pressed_at is None or self._dragging_scrollbar or self._selection or is_below_text:
            return
        for row in self.visible_rows:
            if row.at == pressed_at.at:
                self.click_row(row)
        self.redraw()

    def _turn_wheel(self, event: events.MouseEvent, by: int) -> None:
        event.stop()
        if event.shift:
            self.action_pan(by)
        else:
            self.scroll_rows(by * WHEEL_ROWS)

    def _drag_scrollbar(self, y: int) -> None:
        last_y = self.viewport.height - 1
        if y >= last_y:
            self.viewport.follow()
        else:
            self.viewport.go_to(self.viewport.document.at_fraction(max(0, y) / max(1, last_y)))

    def _drag_selection(self, anchor: TextPoint, x: int, y: int) -> None:
        head = self._point_at(x, y)
        if head == anchor and self._selection is None:
            return
        self._selection = TextSelection(min(anchor, head), max(anchor, head))
        rows_past_edge = min(0, y) + max(0, y - (self.viewport.height - 1))
        self.viewport.scroll(rows_past_edge)
        self.viewport.hold()

    def _point_at(self, x: int, y: int) -> TextPoint:
        """The character nearest to a cell of the pane. A drag may leave the pane."""
        row = self.visible_rows[max(0, min(y, len(self.visible_rows) - 1))]
        return TextPoint(row.at, character_at(row.text, x - 1 + self._column))

    # Searching

    async def action_search(self) -> None:
        self._close_search()
        if self._search_bar is None:
            self._search_bar = SearchBar()
            await self.mount(self._search_bar)
        self._search_bar.box.clear()
        self._search_bar.display = self._search_is_open = True
        self.screen.set_focus(self._search_bar.box, scroll_visible=False)
        self.show_search_status()
        self.redraw()

    async def action_jump(self, direction: int) -> None:
        if self.search_query:
            self.find(direction)
        else:
            await self.action_search()

    def on_input_changed(self, event: Input.Changed) -> None:
        text = plain(event.value)
        self.search_query = Query(text) if text and self._search_is_open else None
        self._match = None
        self._cancel_search()
        self.query_changed()
        self.redraw()

    def on_input_submitted(self) -> None:
        if self.search_query is None:
            self._close_search()
            return
        self.screen.set_focus(self, scroll_visible=False)
        if self._match is None:
            self.find(1)

    def on_descendant_blur(self) -> None:
        self.show_search_status()

    def query_changed(self) -> None:
        """Responds to each letter typed into the search box."""

    def find(self, direction: int) -> None:
        """Goes to the next or previous match, once a thread has found it."""
        self._cancel_search()
        if self.search_query is None or not self.visible_rows:
            return
        self._search_cancelled = Event()
        start = self._search_start(direction)
        search = Search(self.search_query, start, direction, self._search_cancelled)
        self._set_search_result("searching…")
        self.run_worker(self._run_search(self.finder(), search), group="search")

    def show_search_status(self) -> None:
        if self._search_bar is None:
            return
        parts = [self.search_scope()]
        if self._search_result:
            parts = [inline(self._search_result, WARNING)]
        if not is_typing(self.screen):
            parts.append(muted("] [ esc"))
        self._search_bar.show_status(joined(parts))

    def _search_start(self, direction: int) -> Position:
        """The current match if it is in view; else the edge, so what is in view comes first."""
        if self._match and any(row.at == self._match for row in self.visible_rows):
            return self._match
        edge = self.visible_rows[0 if direction > 0 else -1].at
        return edge._replace(row=edge.row - direction)

    async def _run_search(self, finder: Finder, search: Search) -> None:
        try:
            match = await asyncio.to_thread(finder, search)
        except asyncio.CancelledError:
            search.cancelled.set()
            raise
        if search.cancelled.is_set():
            return
        if match is None:
            self._set_search_result(self.no_match_message())
            return
        if match.label or search.is_past_start(match.at):
            self._set_search_result(match.label)
        else:
            self._set_search_result("wrapped round")
        self.show_match(match)
        self._match = match.at
        self._pan_to_match(search.query, match.at)
        self.redraw()

    def _pan_to_match(self, query: Query, at: Position) -> None:
        row = next(self.viewport.document.forwards(at), None)
        if self.text_layout.wrap or row is None:
            return
        if found := query.pattern.search(row.text.plain):
            end, width = cell_len(row.text.plain[: found.end()]), self.text_layout.width
            self._column = 0 if end <= width else end - width // 2

    def _set_search_result(self, result: str | None) -> None:
        self._search_result = result
        self.show_search_status()

    def _cancel_search(self) -> None:
        self._search_cancelled.set()
        if self._search_result:
            self._set_search_result(None)

    def _close_search(self) -> None:
        self._cancel_search()
        self.search_query = self._match = None
        self._search_is_open = False
        if self._search_bar:
            if self.screen.focused is self._search_bar.box:
                self.screen.set_focus(self, scroll_visible=False)
            self._search_bar.display = False
        self.redraw()
