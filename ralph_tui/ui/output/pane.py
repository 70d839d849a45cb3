"""The output pane: passes keys and the mouse to a reader, and paints what that shows."""

from textual import events
from textual.binding import Binding

from ralph_tui.control.client import Activity
from ralph_tui.journal.events import TaskProgress
from ralph_tui.journal.state import Run
from ralph_tui.journal.store import RunFolder
from ralph_tui.text import one_line, plural
from ralph_tui.ui.lanes import name_of
from ralph_tui.ui.output.canvas import MARGINS, Canvas, Drawn
from ralph_tui.ui.output.frame import empty_rows, labels
from ralph_tui.ui.output.keys import OUTPUT_KEYS
from ralph_tui.ui.output.pointer import Pointer
from ralph_tui.ui.output.reader import Reader
from ralph_tui.ui.output.scrollback import Position

_WHEEL_ROWS = 3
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

    def __init__(self, only: int | None = None, *, replay: bool = False) -> None:
        super().__init__()
        self._reader = Reader(only)
        self._pointer = Pointer(self._reader)
        self._replay = replay
        self._lane = ""
        self.label("Output", "")

    @property
    def following(self) -> bool:
        return self._reader.view is None or self._reader.view.following

    @property
    def typing(self) -> bool:
        return bool(self._reader.finder and self._reader.finder.typing)

    def show(self, folder: RunFolder, run: Run, activities: tuple[Activity, ...]) -> None:
        self._reader.show(folder, run, activities)
        self._redraw()

    def age_calls(self) -> None:
        if self._reader.shown and any(each.open_calls for each in self._reader.shown[2]):
            self._redraw()

    def follow_lane(self, progress: TaskProgress | None) -> None:
        """From the next `show` on, only this task's iterations."""
        self._reader.task = progress.task.key if progress else None
        self._lane = (
            f"{name_of(progress)} · {one_line(progress.task.title, 40)}" if progress else ""
        )

    def show_only(self, number: int | None) -> None:
        if number != self._reader.only:
            self._reader.show_only(number)
            self._redraw()

    def action_move(self, by: int) -> None:
        if view := self._reader.view:
            view.step(by)
            self._redraw()

    def action_turn(self, pages: int) -> None:
        if view := self._reader.view:
            self._scroll_rows(pages * max(1, view.height - 1))

    def action_first(self) -> None:
        if view := self._reader.view:
            view.cursor = None
            view.go_to(Position())
            self._redraw()

    def action_follow(self) -> None:
        if view := self._reader.view:
            view.follow()
            self._redraw()

    def action_toggle_call(self) -> None:
        self._reader.toggle_call()
        self._redraw()

    def action_toggle_all(self) -> None:
        self._reader.restyle(all_open=not self._reader.look.all_open)
        self._redraw()

    def action_toggle_thinking(self) -> None:
        self._reader.restyle(thinking=not self._reader.look.thinking)
        self._redraw()

    def action_toggle_wrap(self) -> None:
        self._reader.restyle(wrap=not self._reader.look.wrap)
        self._redraw()

    def action_pan(self, by: int) -> None:
        self._reader.pan(by)
        self._redraw()

    def action_toggle_raw(self) -> None:
        self._reader.toggle_raw()
        self._redraw()

    def action_copy(self) -> None:
        if text := self._reader.chosen_text():
            self.app.copy_to_clipboard(text)
            self.notify(f"Copied {plural(len(text.splitlines()), 'line')}.", timeout=2)
        else:
            self.notify("Select something first: press k, click, or drag.", severity="warning")

    def action_search(self) -> None:
        from ralph_tui.ui.output.finder import Finder

        whole_run = bool(self._reader.finder and self._reader.finder.whole_run)
        self._reader.close_search()
        self._reader.finder = Finder(self._after_search)
        self._reader.finder.whole_run = whole_run
        self.screen.set_focus(self)
        self._redraw()

    def action_find(self, by: int) -> None:
        if not self._reader.finder:
            self.action_search()
        elif view := self._reader.view:
            self.run_worker(self._reader.finder.find(view, by), group="search")

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return not self.typing

    def check_consume_key(self, key: str, character: str | None) -> bool:
        return self.typing and character is not None and character.isprintable()

    async def on_key(self, event: events.Key) -> None:
        finder = self._reader.finder
        if event.key == "escape" and (finder or self._reader.selection):
            self._reader.selection = None
            self._reader.close_search()
        elif not finder or not finder.typing or event.key == "ctrl+q":
            action = next((a for k, a in _ACTIONS.items() if event.key in k.split(",")), None)
            if not action:
                return
            await self.run_action(action)  # It was pressed while the box was closing.
        elif event.key == "enter" and finder.query.text:
            finder.typing = False
            self.action_find(1)
        elif event.key == "enter":
            self._reader.close_search()
        elif event.is_printable and event.character:
            finder.type(event.character)
        else:
            finder.edit(event.key)
        event.stop()
        event.prevent_default()
        self._redraw()

    def on_paste(self, event: events.Paste) -> None:
        if self._reader.finder and self._reader.finder.typing:
            event.stop()
            self._reader.finder.type(event.text.strip("\r\n").partition("\n")[0])
            self._redraw()

    def on_blur(self) -> None:
        if self.typing and self.app.app_focus:
            self._reader.close_search()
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
        if event.button == 1 and self._reader.lines and spot is not None:
            self.capture_mouse()
            self._pointer.press(*spot, on_bar=spot.x == self.size.width - 1)
            self._redraw()

    def on_mouse_move(self, event: events.MouseMove) -> None:
        if self._reader.pressed:
            self._pointer.drag(*event.get_content_offset_capture(self))
            self._redraw()

    def on_mouse_up(self) -> None:
        self.release_mouse()
        self._pointer.release()
        self._redraw()

    def on_resize(self) -> None:
        self.call_next(self._redraw)

    def on_show(self) -> None:
        self._redraw()

    def _wheel(self, event: events.MouseEvent, by: int) -> None:
        event.stop()
        if event.shift:
            self.action_pan(by)
        else:
            self._scroll_rows(by * _WHEEL_ROWS)

    def _scroll_rows(self, rows: int) -> None:
        if view := self._reader.view:
            view.scroll(rows)
            self._redraw()

    def _after_search(self) -> None:
        self._redraw()  # The match must be laid out before its column is known.
        self._reader.pan_to_match()
        self._redraw()

    def _redraw(self) -> None:
        reader, width, height = self._reader, self.size.width - MARGINS, self.size.height
        if width <= 0 or not height:
            return
        run = reader.shown[1] if reader.shown else Run()
        box = [Drawn(reader.finder.box(width))] if reader.finder and height > 1 else []
        height -= len(box)
        if view := reader.view:
            drawn = reader.draw(view, width, height)
            self.label(*labels(view, reader.lines, self._lane, replay=self._replay))
        else:
            reader.lines = []
            self.label("Output", "")
            rows = empty_rows(run, width, height, replay=self._replay)
            drawn = [*map(Drawn, rows), *[Drawn()] * height][:height]
        self.paint(drawn + box)
