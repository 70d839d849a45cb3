"""The output pane: draws a viewport, and repaints only the rows that changed."""

from rich.segment import Segment
from rich.style import Style as RichStyle
from textual import events
from textual.binding import Binding
from textual.content import Content
from textual.geometry import Region
from textual.strip import Strip
from textual.style import Style
from textual.timer import Timer
from textual.widget import Widget

from ralph_tui.record.control import Activity
from ralph_tui.record.state import Run
from ralph_tui.record.store import RunFolder
from ralph_tui.text import plural
from ralph_tui.ui.output.entry_rows import Look, paragraph
from ralph_tui.ui.output.rows import ACCENT, FAINT, MUTED, Ink, Row, text_of, width_of
from ralph_tui.ui.output.scrollback import Line, Position, Scrollback
from ralph_tui.ui.output.viewport import MOST_NEW_LINES, Viewport

_WHEEL_ROWS = 3
_GUTTER = 1  # the last column, where the position is shown
_Drawn = tuple[Row, tuple[str, str]]  # a row and its gutter
_NO_BAR, _TRACK, _THUMB = (" ", ""), ("▕", FAINT), ("▐", ACCENT)


class OutputPane(Widget, can_focus=True):
    """What the agents say and do, as it happens."""

    ALLOW_SELECT = False
    DEFAULT_CSS = """
    OutputPane {
        width: 1fr;
        height: 1fr;
        padding: 0 0 0 1;
        color: $foreground;
    }
    """
    BINDINGS = [
        Binding("k,up", "move(-1)", "up", show=False, tooltip="Scroll up, and stop following"),
        Binding("j,down", "move(1)", "down", show=False, tooltip="Scroll down"),
        Binding("pageup,ctrl+u", "turn(-1)", "page up", show=False, tooltip="Scroll up a page"),
        Binding(
            "pagedown,ctrl+d", "turn(1)", "page down", show=False, tooltip="Scroll down a page"
        ),
        Binding("g,home", "first", "top", show=False, tooltip="Go to the start of the run"),
        Binding("G,end", "follow", "follow", show=False, tooltip="Go to the end, and follow it"),
    ]

    def __init__(
        self, only: int | None = None, *, id: str | None = None, classes: str | None = None
    ) -> None:
        super().__init__(id=id, classes=classes)
        self._only = only
        self._view: Viewport | None = None
        self._drawn: list[_Drawn] = []
        self._strips: dict[_Drawn, Strip] = {}
        self._inks: dict[str, RichStyle] = {}
        self._labels = ("Output", "")
        self._has_open_calls = False
        self._tick: Timer | None = None
        self.border_title = "Output"

    @property
    def following(self) -> bool:
        return self._view is None or self._view.following

    @property
    def visible_text(self) -> list[str]:
        return [text_of(row).rstrip() for row, _ in self._drawn]

    def show(self, folder: RunFolder, run: Run, activities: tuple[Activity, ...]) -> None:
        if self._view is None or self._view.scrollback.folder != folder:
            self._view = Viewport(Scrollback(folder))
        self._view.update(run, activities)
        self._has_open_calls = not run.end and any(each.open_calls for each in activities)
        self._redraw()

    def show_only(self, number: int | None) -> None:
        self._only = number
        if number is not None:
            self.go_to_iteration(number)

    def action_search(self) -> None:
        self.focus()

    def go_to_iteration(self, number: int) -> None:
        if view := self._view:
            numbers = [iteration.number for iteration in view.scrollback.run.iterations]
            if number in numbers:
                view.go_to(Position(numbers.index(number), row=1))
                self._redraw()

    def action_move(self, rows: int) -> None:
        if self._view:
            self._view.scroll(rows)
            self._redraw()

    def action_turn(self, pages: int) -> None:
        self.action_move(pages * max(1, self.size.height - 1))

    def action_first(self) -> None:
        if self._view:
            self._view.go_to(Position())
            self._redraw()

    def action_follow(self) -> None:
        if self._view:
            self._view.follow()
            self._redraw()

    def on_mouse_scroll_up(self, event: events.MouseScrollUp) -> None:
        event.stop()
        self.action_move(-_WHEEL_ROWS)

    def on_mouse_scroll_down(self, event: events.MouseScrollDown) -> None:
        event.stop()
        self.action_move(_WHEEL_ROWS)

    def on_mount(self) -> None:
        self.app.theme_changed_signal.subscribe(self, lambda _: self._forget_colours())

    def on_resize(self) -> None:
        self._strips.clear()
        self._redraw()

    def on_show(self) -> None:
        self._redraw()

    def notify_style_update(self) -> None:
        super().notify_style_update()
        self._forget_colours()

    def render_line(self, y: int) -> Strip:
        drawn = self._drawn[y] if y < len(self._drawn) else ((), _NO_BAR)
        if (strip := self._strips.get(drawn)) is None:
            row, (bar, bar_ink) = drawn
            width = max(0, self.size.width - _GUTTER)
            text = Strip([Segment(text, self._style(ink)) for text, ink in row if text])
            text = text.adjust_cell_length(width, self._style(""))
            strip = Strip([*text, Segment(bar, self._style(bar_ink))], width + _GUTTER)
            self._strips[drawn] = strip = strip.simplify()
        return strip

    def _forget_colours(self) -> None:
        self._inks.clear()
        self._strips.clear()
        self.refresh()

    def _style(self, ink: Ink) -> RichStyle:
        if isinstance(ink, RichStyle):
            return self._style("") + ink
        if ink not in self._inks:
            self._inks[ink] = (self.visual_style + Style.parse(ink)).rich_style
        return self._inks[ink]

    def _redraw(self) -> None:
        width, height = self.size
        if width <= _GUTTER or not height:
            return
        view = self._view
        if view and view.scrollback.run.iterations:
            view.reshape(Look(width - _GUTTER, view.scrollback.run.start.root), height)
            lines = view.lines()
            rows = [line.row for line in lines]
            self._label(*_labels(view, lines))
            bars = _bars(view, lines)
        else:
            rows = _empty_rows(view.scrollback.run if view else Run(), width - _GUTTER, height)
            self._label("Output", "")
            bars = [_NO_BAR] * height
        self._paint([(rows[y] if y < len(rows) else (), bars[y]) for y in range(height)])
        if self._has_open_calls and self._tick is None:
            self._tick = self.set_timer(1, self._age_calls)

    def _age_calls(self) -> None:
        self._tick = None
        self._redraw()

    def _label(self, title: str, subtitle: str) -> None:
        if (title, subtitle) != self._labels:  # Setting either repaints the whole pane.
            self._labels = title, subtitle
            self.border_title = Content(title)
            self.border_subtitle = Content(subtitle) if subtitle else None

    def _paint(self, drawn: list[_Drawn]) -> None:
        old, self._drawn = self._drawn, drawn
        changed = [y for y, each in enumerate(drawn) if y >= len(old) or each != old[y]]
        if changed:
            self._strips = {each: self._strips[each] for each in drawn if each in self._strips}
            self.refresh(Region(0, changed[0], self.size.width, changed[-1] - changed[0] + 1))


def _title(number: int) -> str:
    return f"Output · #{number}" if number else "Output · checks"


def _labels(view: Viewport, lines: list[Line]) -> tuple[str, str]:
    run = view.scrollback.run
    if view.following or not lines:
        return _title(run.last_number), "" if run.end else "following"
    # The first row may be the blank one above a rule, or the last of the iteration before.
    number = run.iterations[lines[min(1, len(lines) - 1)].at.iteration].number
    if view.new_lines >= MOST_NEW_LINES:
        news = f"{MOST_NEW_LINES - 1}+ new lines"
    elif view.new_lines:
        news = plural(view.new_lines, "new line")
    else:
        news = f"{view.scrollback.fraction(lines[0].at):.0%}"
    return _title(number), f"{news} · G"


def _bars(view: Viewport, lines: list[Line]) -> list[tuple[str, str]]:
    height = view.height
    if view.following or not lines:
        return [_NO_BAR] * height
    top, bottom = (view.scrollback.fraction(line.at) for line in (lines[0], lines[-1]))
    size = max(1, round((bottom - top) * height))
    first = min(round(top * height), height - size)
    return [_THUMB if first <= y < first + size else _TRACK for y in range(height)]


def _empty_rows(run: Run, width: int, height: int) -> list[Row]:
    if run.state in ("running", "pausing", "waiting"):
        title, hint = "Starting…", "The agent's output appears here as it happens."
    elif run.end:
        title, hint = "This run had no iterations.", run.end.reason
    else:
        title, hint = "No output yet.", "Press space to start, or s for one iteration."
    rows = [*paragraph(title, "bold", width), *paragraph(hint, MUTED, width)]
    centred = [((" " * ((width - width_of(row)) // 2), ""), *row) for row in rows]
    return [*[()] * ((height - len(rows)) // 2), *centred]
