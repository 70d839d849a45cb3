"""The output pane: keys and the mouse move a viewport, which is then painted."""

from typing import TYPE_CHECKING

from msgspec.structs import replace
from textual import events
from textual.binding import Binding
from textual.timer import Timer

from ralph_tui.record.control import Activity
from ralph_tui.record.state import Run
from ralph_tui.record.store import RunFolder
from ralph_tui.text import plural
from ralph_tui.ui.output.canvas import MARGINS, Canvas, Drawn
from ralph_tui.ui.output.entry_rows import Look, copy_text
from ralph_tui.ui.output.frame import bars, empty_rows, labels
from ralph_tui.ui.output.keys import OUTPUT_KEYS
from ralph_tui.ui.output.rows import text_of, width_of
from ralph_tui.ui.output.scrollback import Line, Position, Scrollback
from ralph_tui.ui.output.selection import Point, Selection, point_in
from ralph_tui.ui.output.viewport import Viewport

if TYPE_CHECKING:
    from ralph_tui.ui.output.finder import Finder

_WHEEL_ROWS = 3
_PAN_COLUMNS = 12
_ACTIONS = {
    "k,up": "move(-1)",
    "j,down": "move(1)",
    "pageup,ctrl+u": "turn(-1)",
    "pagedown,ctrl+d": "turn(1)",
    "g,home": "first",
    "G,end": "follow",
    **{key.keys: key.action for key in OUTPUT_KEYS},
}


class OutputPane(Canvas, can_focus=True):
    """What the agents say and do, as it happens; or `only` one iteration, from its top."""

    DEFAULT_CSS = "OutputPane { width: 1fr; height: 1fr; color: $foreground; }"
    # With priority, each key acts before the next is looked at. Else an x typed quickly after
    # a slash would abort the run.
    BINDINGS = [
        Binding(keys, action, show=False, priority=True) for keys, action in _ACTIONS.items()
    ]

    def __init__(
        self, only: int | None = None, *, id: str | None = None, classes: str | None = None
    ) -> None:
        super().__init__(id=id, classes=classes)
        self._only = only
        self._shown: tuple[RunFolder, Run, tuple[Activity, ...]] | None = None
        self._view: Viewport | None = None
        self._other: tuple[Viewport, Position | None] | None = None  # raw or not, and our way in
        self._look, self._column = Look(), 0
        self._lines: list[Line] = []
        self._finder: Finder | None = None
        self._selection: Selection | None = None
        self._pressed: Point | None = None
        self._on_bar = False
        self._tick: Timer | None = None
        self.label("Output", "")

    @property
    def following(self) -> bool:
        return self._view is None or self._view.following

    @property
    def typing(self) -> bool:
        return bool(self._finder and self._finder.typing)

    @property
    def _filled(self) -> Viewport | None:
        return self._view if self._view and self._view.scrollback.run.iterations else None

    def show(self, folder: RunFolder, run: Run, activities: tuple[Activity, ...]) -> None:
        self._shown = folder, run, activities
        if self._view is None or self._view.scrollback.folder != folder:
            self._view, self._other = Viewport(Scrollback(folder, self._only)), None
            self._forget_places()
        empty = not self._filled
        self._view.update(run, activities)
        if empty and self._filled and self._only is not None:
            self._view.hold(Position())
        self._redraw()

    def show_only(self, number: int | None) -> None:
        if number != self._only:
            self._only, self._view = number, None
            if self._shown:
                self.show(*self._shown)

    def go_to_iteration(self, number: int) -> None:
        if view := self._filled:
            numbers = [iteration.number for iteration in view.scrollback.run.iterations]
            if number in numbers:
                view.go_to(Position(numbers.index(number), row=1))
                self._redraw()

    def action_move(self, by: int) -> None:
        if view := self._filled:
            view.step(by)
            self._redraw()

    def action_turn(self, pages: int) -> None:
        if view := self._filled:
            self._scroll_rows(pages * max(1, view.height - 1))

    def action_first(self) -> None:
        if view := self._filled:
            view.cursor = None
            view.go_to(Position())
            self._redraw()

    def action_follow(self) -> None:
        if view := self._filled:
            view.follow()
            self._redraw()

    def action_toggle_call(self) -> None:
        """The selected call, else the last in view."""
        if not (view := self._filled):
            return
        calls = [line.at for line in self._lines if line.is_call]
        chosen = any(line.at.entry == view.cursor for line in self._lines)
        at = view.cursor if chosen else calls[-1] if calls else None
        if at and next(view.scrollback.forwards(at), Line(at, ())).is_call:
            self._forget_places()
            view.toggle(at)
            self._redraw()

    def action_toggle_all(self) -> None:
        self._restyle(all_open=not self._look.all_open)

    def action_toggle_thinking(self) -> None:
        self._restyle(thinking=not self._look.thinking)

    def action_toggle_wrap(self) -> None:
        self._column = 0
        self._restyle(wrap=not self._look.wrap)

    def action_pan(self, by: int) -> None:
        widest = max((width_of(line.row) for line in self._lines), default=0)
        most = 0 if self._look.wrap else widest - self._look.width
        self._column = max(0, min(self._column + by * _PAN_COLUMNS, most))
        self._redraw()

    def action_toggle_raw(self) -> None:
        if not (old := self._filled) or not self._shown:
            return
        folder, run, activities = self._shown
        fresh = Viewport(Scrollback(folder, self._only, raw=not old.scrollback.raw))
        view, way_in = self._other or (fresh, None)
        view.update(run, activities)
        view.reshape(self._look, old.height)
        if old.top is None:
            view.follow()
        elif old.top != way_in:  # Else we have not moved, and return to the very row.
            view.hold(view.scrollback.at_fraction(old.scrollback.fraction(old.top)))
        self._view, self._other = view, (old, view.top)
        self._forget_places()
        self._redraw()

    def action_copy(self) -> None:
        text = ""
        if (view := self._filled) and self._selection:
            text = self._selection.text(view.scrollback)
        elif view and view.cursor and (entry := view.scrollback.entry(view.cursor)):
            text = copy_text(entry)
        if text:
            self.app.copy_to_clipboard(text)
            self.notify(f"Copied {plural(len(text.splitlines()), 'line')}.", timeout=2)
        else:
            self.notify("Select something first: press k, click, or drag.", severity="warning")

    def action_search(self) -> None:
        from ralph_tui.ui.output.finder import Finder

        whole_run = bool(self._finder and self._finder.whole_run)
        self._close_search()
        self._finder = Finder(self._after_search)
        self._finder.whole_run = whole_run
        self.screen.set_focus(self)
        self._redraw()

    def action_find(self, by: int) -> None:
        if not self._finder:
            self.action_search()
        elif view := self._filled:
            self.run_worker(self._finder.find(view, by), group="search")

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return not self.typing

    def check_consume_key(self, key: str, character: str | None) -> bool:
        return self.typing and character is not None and character.isprintable()

    async def on_key(self, event: events.Key) -> None:
        finder = self._finder
        if event.key == "escape" and (finder or self._selection):
            self._selection = None
            self._close_search()
        elif not finder or not finder.typing or event.key == "ctrl+q":
            action = next((a for k, a in _ACTIONS.items() if event.key in k.split(",")), None)
            if not action:
                return
            await self.run_action(action)  # It was pressed while the box was closing.
        elif event.key == "enter" and finder.query.text:
            finder.typing = False
            self.action_find(1)
        elif event.key == "enter":
            self._close_search()
        elif event.is_printable and event.character:
            finder.type(event.character)
        else:
            finder.edit(event.key)
        event.stop()
        event.prevent_default()
        self._redraw()

    def on_paste(self, event: events.Paste) -> None:
        if self._finder and self._finder.typing:
            event.stop()
            self._finder.type(event.text.strip("\r\n").partition("\n")[0])
            self._redraw()

    def on_blur(self) -> None:
        if self.typing and self.app.app_focus:
            self._close_search()
            self._redraw()

    def on_mouse_scroll_up(self, event: events.MouseScrollUp) -> None:
        self._wheel(event, -1)

    def on_mouse_scroll_down(self, event: events.MouseScrollDown) -> None:
        self._wheel(event, 1)

    def on_mouse_scroll_left(self) -> None:
        self.action_pan(-1)

    def on_mouse_scroll_right(self) -> None:
        self.action_pan(1)

    def on_mouse_down(self, event: events.MouseDown) -> None:
        spot = event.get_content_offset(self)
        if event.button != 1 or not self._lines or spot is None:
            return
        self.capture_mouse()
        self._selection, self._on_bar = None, spot.x == self.size.width - 1
        self._pressed = self._point(event)
        if self._on_bar:
            self.on_mouse_move(event)

    def on_mouse_move(self, event: events.MouseEvent) -> None:
        if not (self._pressed and self._lines and (view := self._filled)):
            return
        y, last = event.get_content_offset_capture(self).y, view.height - 1
        if self._on_bar and y >= last:
            view.follow()
        elif self._on_bar:
            view.go_to(view.scrollback.at_fraction(max(0, y) / max(1, last)))
        elif (head := self._point(event)) != self._pressed or self._selection:
            self._selection = Selection(self._pressed, head)
            view.scroll(min(0, y) + max(0, y - last))
            view.hold()
        self._redraw()

    def on_mouse_up(self) -> None:
        pressed, self._pressed = self._pressed, None
        self.release_mouse()
        if pressed and not self._on_bar and not self._selection and (view := self._filled):
            if any(line.is_call and line.at == pressed.at for line in self._lines):
                view.toggle(pressed.at)
            elif view.scrollback.entry(pressed.at):
                view.select(pressed.at)
            self._redraw()

    def on_resize(self) -> None:
        self.call_next(self._redraw)

    def on_show(self) -> None:
        self._redraw()

    def _point(self, event: events.MouseEvent) -> Point:
        x, y = event.get_content_offset_capture(self)
        return point_in(self._lines[max(0, min(y, len(self._lines) - 1))], x - 1 + self._column)

    def _wheel(self, event: events.MouseEvent, by: int) -> None:
        event.stop()
        if event.shift:
            self.action_pan(by)
        else:
            self._scroll_rows(by * _WHEEL_ROWS)

    def _scroll_rows(self, rows: int) -> None:
        if view := self._filled:
            view.scroll(rows)
            self._redraw()

    def _restyle(self, **changes: object) -> None:
        self._look = replace(self._look, **changes)
        self._forget_places()
        self._redraw()

    def _forget_places(self) -> None:
        """Rows are about to be numbered anew."""
        self._selection = self._pressed = None
        if self._finder:
            self._finder.cancel()
            self._finder.match = None

    def _close_search(self) -> None:
        if self._finder:
            self._finder.cancel()
        self._finder = None

    def _after_search(self) -> None:
        self._redraw()
        if (finder := self._finder) and not self._look.wrap:
            for text in (text_of(line.row) for line in self._lines if line.at == finder.match):
                if match := finder.query.pattern.search(text):
                    end = width_of(((text[: match.end()], ""),))
                    self._column = 0 if end <= self._look.width else end - self._look.width // 2
                    self._redraw()

    def _redraw(self) -> None:
        width, height = self.size.width - MARGINS, self.size.height
        if width <= 0 or not height:
            return
        box = [Drawn(self._finder.box(width))] if self._finder and height > 1 else []
        height -= len(box)
        if view := self._filled:
            if width != self._look.width:
                self._forget_places()
            self._look = replace(self._look, width=width, root=view.scrollback.run.start.root)
            view.reshape(self._look, height)
            self._lines = view.lines()
            self.label(*labels(view, self._lines))
            drawn = [self._dressed(line, view) for line in self._lines]
            drawn += [Drawn()] * (height - len(drawn))
            beside = zip(drawn, bars(view, self._lines), strict=True)
            drawn = [each._replace(bar=bar) for each, bar in beside]
        else:
            self._lines = []
            self.label("Output", "")
            rows = empty_rows(self._shown[1] if self._shown else Run(), width, height)
            drawn = [*map(Drawn, rows), *[Drawn()] * height][:height]
        self.paint(drawn + box)
        if self._shown and self._tick is None:
            _, run, activities = self._shown
            if not run.end and any(each.open_calls for each in activities):
                self._tick = self.set_timer(1, self._age_calls)

    def _dressed(self, line: Line, view: Viewport) -> Drawn:
        row = line.row
        for marker in (self._finder, self._selection):
            row = marker.marked(row, line.at) if marker else row
        return Drawn(row, selected=line.at.entry == view.cursor, column=self._column)

    def _age_calls(self) -> None:
        self._tick = None
        self._redraw()
