"""What the panes share: they are given the view, and most are a list with a cursor."""

from textual import events
from textual.binding import Binding
from textual.content import Content
from textual.message import Message
from textual.reactive import var
from textual.widgets import Input

from ralph_tui.text import plain
from ralph_tui.ui.canvas import Canvas
from ralph_tui.ui.keys import KEYS, bindings
from ralph_tui.ui.pages.page import Subject
from ralph_tui.ui.rows import EMPTY, SPACE, concat, dotted, paragraph, spread
from ralph_tui.ui.state import View
from ralph_tui.ui.theme import MUTED, SELECTED
from ralph_tui.ui.viewer.search import Query, SearchBar
from ralph_tui.ui.viewer.viewer import CURSOR, WHEEL_ROWS

BORDER_CELLS = 4  # that a subtitle cannot use


class Pane(Canvas):
    """A part of the dashboard that is drawn from the view, and redrawn whenever that changes."""

    view: var[View] = var(View(), init=False)

    def watch_view(self) -> None:
        self.redraw()


class ListPane(Pane, can_focus=True):
    """A list with a cursor. It builds only the rows in view, so its length costs nothing.

    An `OptionList` would build them all at each change: 160 ms for a thousand iterations.
    """

    BINDINGS = [
        *bindings(KEYS, "pane", "list"),
        *(
            Binding(key.keys, f"app.on_right({key.action!r})", key.help, priority=True)
            for key in KEYS
            if key.from_lists
        ),
    ]

    count = 0
    cursor = 0
    top = 0  # the index of the first row in view
    filter: Query | None = None
    _filter_bar: SearchBar | None = None  # mounted while the user types

    class Moved(Message):
        """The user moved the cursor."""

    class Chosen(Message):
        """The user wants to go into the selected row."""

    # What a subclass supplies. It also calls `set_count` when its items change.

    @property
    def subject(self) -> Subject | None:
        """What the right pane shows for the selected row."""
        return None

    def item(self, index: int, width: int) -> tuple[Content, Content]:
        """The left and the right side of one row."""
        raise NotImplementedError

    def placeholder(self) -> str:
        """What an empty list says."""
        raise NotImplementedError

    def is_highlighted(self, index: int) -> bool:
        return index == self.cursor and self.has_focus

    def opens_on_single_click(self) -> bool:
        return False

    def reset(self) -> None:
        """Goes back to where the list stands until the user moves in it."""
        self.move_to(0)

    def subtitle(self) -> Content:
        if self.has_focus and self.count:
            return Content(f"{self.cursor + 1:,} of {self.count:,}")
        return EMPTY

    # Filtering

    def passes_filter(self, *texts: str) -> bool:
        return self.filter is None or bool(self.filter.pattern.search(" ".join(texts)))

    def with_filter(self, title: str) -> str:
        return dotted(title, f"“{self.filter.text}”" if self.filter else None)

    async def start_filter(self) -> None:
        self._set_filter("")
        self._filter_bar = SearchBar("filter ")
        await self.mount(self._filter_bar)
        self.screen.set_focus(self._filter_bar.box, scroll_visible=False)

    def clear_filter(self) -> bool:
        """Returns whether there was one."""
        had_one = bool(self.filter or self._filter_bar)
        self._stop_typing()
        if had_one:
            self._set_filter("")
        return had_one

    def on_input_changed(self, event: Input.Changed) -> None:
        if self._filter_bar:
            self._set_filter(plain(event.value))

    def on_input_submitted(self) -> None:
        self._stop_typing()

    def on_descendant_blur(self) -> None:
        self._stop_typing()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return self._filter_bar is None

    def _stop_typing(self) -> None:
        if bar := self._filter_bar:
            self._filter_bar = None
            if self.screen.focused is bar.box:
                self.screen.set_focus(self, scroll_visible=False)
            bar.remove()

    def _set_filter(self, text: str) -> None:
        if text != (self.filter.text if self.filter else ""):
            self.filter = Query(text) if text else None
            self.cursor = self.top = 0
            self.watch_view()
            self.post_message(self.Moved())

    # Drawing and moving

    def rows(self) -> list[Content]:
        width, height = self.size
        if not self.count:
            text = "Nothing matches. Press esc." if self.filter else self.placeholder()
            return paragraph(text, MUTED, width - 1, SPACE)
        rows = []
        for index in range(self.top, min(self.count, self.top + height)):
            row = spread(*self.item(index, width), width - 2)
            if self.is_highlighted(index):
                rows.append(concat(CURSOR, row, SPACE).stylize_before(SELECTED))
            else:
                rows.append(concat(SPACE, row, SPACE))
        return rows

    def set_count(self, count: int, cursor: int) -> None:
        """Sets the length and the cursor, which keeps its place on the screen if it can."""
        if self.top:
            self.top += cursor - self.cursor
        if count != self.count and self.styles.is_auto_height:
            self.refresh(layout=True)
        self.count = count
        self.move_to(cursor)

    def set_count_with_latest_first(self, count: int) -> None:
        """At the top, the cursor stays on the latest item. Lower down, it stays on its own."""
        added = count - self.count
        self.set_count(count, self.cursor + added if self.cursor else 0)

    def move_to(self, index: int) -> None:
        height = max(1, self.size.height)
        self.cursor = max(0, min(index, self.count - 1))
        top_that_shows_cursor = min(self.cursor, max(self.top, self.cursor - height + 1))
        self.top = max(0, min(top_that_shows_cursor, self.count - height))
        self.redraw()

    def user_moves_to(self, index: int) -> None:
        self.move_to(index)
        self.post_message(self.Moved())

    def action_move(self, by: int) -> None:
        self.user_moves_to(self.cursor + by)

    def action_page(self, by: int) -> None:
        self.user_moves_to(self.cursor + by * max(1, self.size.height - 1))

    def action_first(self) -> None:
        self.user_moves_to(0)

    def action_last(self) -> None:
        self.user_moves_to(self.count - 1)

    def action_choose(self) -> None:
        self.post_message(self.Chosen())

    def watch_has_focus(self, has_focus: bool) -> None:
        super().watch_has_focus(has_focus)
        self.redraw()

    def on_resize(self) -> None:
        self.move_to(self.cursor)

    def on_click(self, event: events.Click) -> None:
        offset = event.get_content_offset(self)
        if offset is not None and self.top + offset.y < self.count:
            self.user_moves_to(self.top + offset.y)
            if event.chain > 1 or self.opens_on_single_click():
                self.action_choose()

    def on_mouse_scroll_down(self) -> None:
        self._turn_wheel(WHEEL_ROWS)

    def on_mouse_scroll_up(self) -> None:
        self._turn_wheel(-WHEEL_ROWS)

    def _turn_wheel(self, rows: int) -> None:
        height = self.size.height
        self.top = max(0, min(self.top + rows, self.count - height))
        self.user_moves_to(max(self.top, min(self.cursor, self.top + height - 1)))
