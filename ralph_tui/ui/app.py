"""The dashboard: the view goes down to the panes, and keys go to the session."""

import gc
import threading
from importlib import import_module

from textual import events
from textual.app import ComposeResult
from textual.message import Message
from textual.screen import Screen
from textual.timer import Timer

from ralph_tui.errors import RalphError
from ralph_tui.text import one_line
from ralph_tui.ui import themes
from ralph_tui.ui.announcing import rings, window_title
from ralph_tui.ui.body import Body
from ralph_tui.ui.details.subjects import (
    ChangesSubject,
    IterationSubject,
    NowSubject,
    ProgressSubject,
    Subject,
)
from ralph_tui.ui.key import APP_SCOPES, Key, app_bindings
from ralph_tui.ui.keyboard import KeyboardDriver
from ralph_tui.ui.keys import KEYS
from ralph_tui.ui.live.session import Session
from ralph_tui.ui.mending import Mending
from ralph_tui.ui.pacing import Pace, only_output_moved
from ralph_tui.ui.panes.alerts import AlertBar
from ralph_tui.ui.panes.footer import Footer
from ralph_tui.ui.panes.status import StatusLine
from ralph_tui.ui.steering import Steering

_PAGES: dict[str, Subject] = {
    "changes": ChangesSubject(),
    "progress": ProgressSubject(),
    "now": NowSubject(),
}
_SOON_NEEDED = ("dialogs", "details.pane", "details.pages")
_WARM_UP_SECONDS = 0.5


class _Backdrop(Screen[None]):
    BLANK = True  # The panes cover it, yet Textual would draw it in every frame.


class Dashboard(Steering, inherit_bindings=False):
    TITLE = "ralph-tui"
    CSS_PATH = "dashboard.tcss"
    KEYS: tuple[Key, ...] = KEYS  # A subclass that changes these sets its BINDINGS from them too.
    BINDINGS = app_bindings(KEYS)
    ENABLE_COMMAND_PALETTE = False
    AUTO_FOCUS = None
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (110, "-wide")]
    VERTICAL_BREAKPOINTS = [(0, "-tiny"), (20, "-short"), (36, "-tall")]

    class Changed(Message):
        """The board has a new view."""

    class Imported(Message):
        """What the first keys need is at hand."""

    def __init__(self, session: Session) -> None:
        super().__init__(driver_class=KeyboardDriver)
        self.session = session
        self.view = session.board.view
        self.body = Body(self.view, session.repo, session.request)
        self._status, self._alerts, self._footer = StatusLine(), AlertBar(), Footer(self.KEYS)
        self._bars = (self._status, self._alerts, self._footer)
        self._mending = Mending(self, session, self.body, self._alerts)
        self._pace = Pace()
        self._next_frame: Timer | None = None
        self.animation_level = "none"
        self.register_theme(themes.LIGHT)
        if themes.prefers_light():
            self.theme = themes.LIGHT.name

    def get_default_screen(self) -> Screen[None]:
        return _Backdrop(id="_default")

    def compose(self) -> ComposeResult:
        for bar in self._bars:
            bar.view = self.view
        yield from (self._status, self.body, self._alerts, self._footer)

    def on_mount(self) -> None:
        self._clock = self.set_interval(1, self._tick, pause=True)
        self.session.board.on_change = lambda: self.post_message(self.Changed())
        self.session.board.on_refusal = lambda error: self._say(str(error))
        self.session.board.on_answer = self._answer
        self.body.open(None)
        self._show()
        self.call_after_refresh(self._after_first_frame)

    def _tick(self) -> None:
        if self.view.in_lanes:
            self._show_panes()
        self._status.refresh()
        self.body.tick()
        if self.view.run.wait:
            self._alerts.rebuild()

    def _after_first_frame(self) -> None:
        if not gc.isenabled():
            gc.freeze()
            gc.enable()
        self.session.watch()
        self.set_timer(_WARM_UP_SECONDS, self._import_ahead)

    def _import_ahead(self) -> None:
        """Too slow for the first frame, and for the first key that needs them."""

        def load() -> None:
            for module in _SOON_NEEDED:
                import_module(f"ralph_tui.ui.{module}")
            self.post_message(self.Imported())

        threading.Thread(target=load, daemon=True).start()

    async def on_dashboard_imported(self) -> None:
        self.body.call_next(self.body.mount_details)
        await self._get_screen(self._help_screen())[1]

    def on_dashboard_changed(self) -> None:
        """A lone change is shown at once, and a burst at a pace that leaves time for keys."""
        if self._next_frame:
            self._next_frame.stop()
            self._next_frame = None
        wait = self._pace.wait(self.view, self.session.board.take())
        if wait > 0:
            self._next_frame = self.set_timer(wait, self.on_dashboard_changed)
        else:
            self._show()

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, events.Key | events.Paste | events.MouseDown):
            self._pace.pressed()
        await super().on_event(event)

    def _show(self) -> None:
        if crash := self.session.board.crash:
            raise crash
        old, view = self.view, self.session.board.take()
        self.view = view
        self._pace.shown()
        if view.leaving == "now" or (view.leaving and not view.busy):
            self.exit()
            return
        streaming = view.in_lanes and view.run.state == "running" and view is not old
        if streaming and only_output_moved(old, view):
            # Many lanes move the figures at every pulse: `_tick` shows those.
            self.body.stream(view.activities)
            return
        self._show_panes()
        self._announce(window_title(view, self.session.root.name), ring=rings(old, view))
        if view.run.state in ("running", "pausing", "waiting"):
            self._clock.resume()
        else:
            self._clock.pause()
        if old.busy and not view.busy and self.screen.name == "quit":
            self.pop_screen()

    def _show_panes(self) -> None:
        self.body.show(self.view)
        for bar in self._bars:
            bar.show(self.view)

    def _announce(self, title: str, *, ring: bool) -> None:
        if title != self.title and self._driver:
            self.title = title
            self._driver.write(f"\x1b]2;{title}\x1b\\")
        if ring:
            self.bell()

    def _say(self, text: str) -> None:
        self.notify(one_line(text, 400), severity="warning", timeout=4, markup=False)

    def _answer(self, text: str) -> None:
        self.notify(one_line(text, 400), timeout=4, markup=False)

    def on_body_arranged(self) -> None:
        body = self.body
        self._footer.follow(body.scope, away=bool(body.subject or body.active_list or body.zoomed))

    def on_alert_bar_chosen(self, message: AlertBar.Chosen) -> None:
        self.body.open(IterationSubject(message.number))

    async def on_footer_pressed(self, message: Footer.Pressed) -> None:
        await self._press(message.key)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        index = parameters[0] if action == "press" else None
        if isinstance(index, int) and self.KEYS[index].moves_focus:
            return len(self.screen_stack) == 1 and not self.body.typing
        return True

    async def action_press(self, index: int) -> None:
        await self._press(self.KEYS[index])

    async def _press(self, key: Key | None) -> None:
        """From the keyboard, the footer or the palette."""
        if key is None:
            return
        try:
            if refusal := key.refusal(self.session.board.view):
                raise RalphError(refusal)
            if key.scope in APP_SCOPES:
                if key.group != "Move":  # Word of a move just before may be on its way.
                    self.body.follow_cursor()
                await self.run_action(key.action)
                return
            if key.scope == "output":
                self.body.open(None)
            await (self.body.active_list or self.body.right).run_action(key.action)
        except RalphError as error:
            self.clear_notifications()
            self._say(str(error))

    def action_focus_next(self) -> None:
        self._turn_focus(1)

    def action_focus_previous(self) -> None:
        self._turn_focus(-1)

    def _turn_focus(self, by: int) -> None:
        """Textual's own order would leave out the panes that a zoom hides."""
        if len(self.screen_stack) > 1:
            (self.screen.focus_next if by > 0 else self.screen.focus_previous)()
            return
        body, alerts = self.body, self._alerts
        stops = [*body.lists, body.right, *([alerts] if alerts.iteration else [])]
        here = alerts if self.focused is alerts and alerts in stops else body.active_list
        at = (stops.index(here or body.right) + by) % len(stops)
        if at < len(body.lists):
            body.go_to(body.lists[at])
            return
        body.open(body.subject)
        if stops[at] is alerts:
            self.screen.set_focus(alerts)

    def action_go_to(self, index: int) -> None:
        self.body.go_to(self.body.lists[index])

    def action_open(self, page: str) -> None:
        self.body.open(None if self.body.subject == _PAGES[page] else _PAGES[page])

    def action_show_alert(self) -> None:
        if not self._alerts.iteration:
            raise RalphError("No alert is in view.")
        self._alerts.action_choose()

    async def action_search(self) -> None:
        """From a list too, it is what stands on the right that is searched."""
        if self.view.ready and not self.body.subject:
            raise RalphError("There is no output to search yet.")
        if self.body.subject:
            await self.body.mount_details()
        self.body.open(self.body.subject)
        await self.body.right.run_action("search")

    def action_zoom(self) -> None:
        self.body.toggle_zoom()

    def action_go_back(self) -> None:
        self.clear_notifications()
        if not self.body.go_back():
            self._alerts.hide_passing()
            self.session.back_to_run()

    def action_switch_theme(self) -> None:
        light = self.current_theme.dark
        self.theme = themes.LIGHT.name if light else themes.DARK
        themes.remember(light=light)

    def _help_screen(self) -> str:
        """Its name. It is kept, because building it takes longer than a key may."""
        from ralph_tui.ui.dialogs import HelpScreen

        if not self.is_screen_installed("help"):
            self.install_screen(HelpScreen(self.KEYS), "help")
        return "help"

    def action_help(self) -> None:
        self.push_screen(self._help_screen())

    def action_palette(self) -> None:
        from ralph_tui.ui.palette import PaletteScreen

        scopes = {*APP_SCOPES, self.body.scope, "" if self.view.ready else "output"} - {"list"}
        keys = [key for key in self.KEYS if key.shown and key.scope in scopes]
        self.push_screen(PaletteScreen(keys, self.view), self._press)
