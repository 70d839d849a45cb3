"""What the panes share: they take a view, and draw only the lines that can be seen."""

from textual import events
from textual.content import Content
from textual.message import Message

from ralph_tui.ui.details.subjects import Subject
from ralph_tui.ui.keys import list_bindings
from ralph_tui.ui.lines import EMPTY, spread
from ralph_tui.ui.marks import ACCENT, MUTED
from ralph_tui.ui.painted import Painted, Spans, spans_of
from ralph_tui.ui.view import View

Row = tuple[Content, Content]  # left and right

_WHEEL_LINES = 3


class Pane(Painted):
    view = View()

    def show(self, view: View) -> None:
        """Called for every change, so it does nothing unless `inputs` differ."""
        old, self.view = self.view, view
        if self.inputs(old) != self.inputs(view):
            self.rebuild()

    def inputs(self, view: View) -> object:
        return view

    def rebuild(self) -> None:
        self.refresh()

    def on_mount(self) -> None:
        self.auto_links = False
        self.rebuild()


class ListPane(Pane, can_focus=True):
    """A list with a cursor. Its cost does not depend on its length."""

    BINDINGS = list_bindings()

    count = 0
    cursor = 0
    top = 0

    class Moved(Message):
        """The user moved the cursor."""

    class Chosen(Message):
        """The user wants to go into the selected row."""

    @property
    def subject(self) -> Subject | None:
        """What the right pane shows for the selected row."""
        return None

    def row(self, index: int) -> Row:
        raise NotImplementedError

    def placeholder(self) -> str:
        raise NotImplementedError

    def go_home(self) -> None:
        self.move_to(0)

    def rows(self) -> list[Spans]:
        if not self.count:
            hint = Content.styled(self.placeholder(), MUTED)
            return [*map(spans_of, hint.wrap(self.size.width))]
        last = min(self.count, self.top + self.size.height)
        return [spans_of(self._row_line(index)) for index in range(self.top, last)]

    def is_marked(self, index: int) -> bool:
        return index == self.cursor and self.has_focus

    def _row_line(self, index: int) -> Content:
        line = spread(*self.row(index), self.size.width - 2)
        if self.is_marked(index):
            return Content.assemble(("▌", ACCENT), line, " ").stylize_before("on $primary 25%")
        return Content.assemble(" ", line)

    def set_count(self, count: int, cursor: int) -> None:
        """The cursor keeps its place on the screen when rows come and go above it."""
        if self.top:
            self.top += cursor - self.cursor
        self.count = count
        self.set_class(not count, "-empty")
        self.move_to(cursor)

    def move_to(self, index: int) -> None:
        self.cursor = max(0, min(index, self.count - 1))
        height = max(1, self.size.height)
        self._scroll(min(self.cursor, max(self.top, self.cursor - height + 1)))

    def _scroll(self, top: int) -> None:
        self.top = max(0, min(top, self.count - self.size.height))
        self.border_subtitle = self.footnote() or None
        self.refresh()

    def footnote(self) -> Content:
        if self.has_focus and self.count:
            return Content(f"{self.cursor + 1:,} of {self.count:,}")
        return EMPTY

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

    def watch_has_focus(self, _has_focus: bool) -> None:
        super().watch_has_focus(_has_focus)
        self._scroll(self.top)

    def on_resize(self) -> None:
        self.move_to(self.cursor)

    def on_click(self, event: events.Click) -> None:
        offset = event.get_content_offset(self)
        if offset is not None and self.top + offset.y < self.count:
            self.user_moves_to(self.top + offset.y)
            if event.chain > 1 or self.opens_on_click():
                self.action_choose()

    def opens_on_click(self) -> bool:
        return False

    def on_mouse_scroll_down(self) -> None:
        self._wheel(_WHEEL_LINES)

    def on_mouse_scroll_up(self) -> None:
        self._wheel(-_WHEEL_LINES)

    def _wheel(self, lines: int) -> None:
        self._scroll(self.top + lines)
        self.user_moves_to(max(self.top, min(self.cursor, self.top + self.size.height - 1)))
