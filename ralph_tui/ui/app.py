"""The dashboard: it passes each view down to the panes, routes keys, and lets the user look about.

`actions.py` adds the keys that act on a run, and `replay.py` those that step through a past one.
"""

import asyncio
import gc
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from textual import events
from textual.actions import ActionParseResult
from textual.app import App, ComposeResult
from textual.dom import DOMNode
from textual.message import Message
from textual.screen import Screen
from textual.timer import Timer

from ralph_tui.errors import RalphError
from ralph_tui.marks import MARKS
from ralph_tui.process.system import copy_to_system_clipboard
from ralph_tui.text import one_line
from ralph_tui.threads import in_background
from ralph_tui.ui import theme
from ralph_tui.ui.body import Body
from ralph_tui.ui.dialogs import HelpDialog, KeyPalette
from ralph_tui.ui.driver import TerminalDriver
from ralph_tui.ui.keys import Key
from ralph_tui.ui.pages.page import (
    ChangesSubject,
    IterationSubject,
    NotesSubject,
    NowSubject,
    Subject,
)
from ralph_tui.ui.panes.alerts import AlertBar
from ralph_tui.ui.panes.footer import Footer
from ralph_tui.ui.panes.status import StatusLine
from ralph_tui.ui.rows import dotted
from ralph_tui.ui.session import Session
from ralph_tui.ui.state import View
from ralph_tui.ui.viewer.viewer import is_typing

_PHASES_THAT_RING = ("stuck", "complete", "done", "plan ready", "limit")
_WORK_WHILE_TYPING = ("quit", "go_back")
_LONGEST_KEY_SECONDS = 2
_OBJECTS_PER_COLLECTION = 2000  # few enough that no key waits for a collection


class FramePacer:
    """Decides when a change is drawn, so that a flood of output leaves time for keys.

    It is used on the event loop's thread, whose CPU time is the cost of drawing.
    """

    SHORTEST_GAP = 1 / 60
    LONGEST_GAP_FOR_OUTPUT = 0.1
    LONGEST_GAP_FOR_CHANGE = 0.04
    SHARE_OF_A_CORE = 0.15
    KEY_ANSWER_WINDOW = 0.5  # Any change this soon after a key may be the answer to it.
    OUTPUT_DELAY_AFTER_KEY = 0.08
    LONGEST_GAP_FOR_KEYS = 0.25  # A held key must not stop the output.

    def __init__(self) -> None:
        self._drawn_at = self._key_at = 0.0
        self._cpu_when_drawn = time.thread_time()

    def key_pressed(self) -> None:
        self._key_at = time.monotonic()

    def frame_drawn(self) -> None:
        self._drawn_at, self._cpu_when_drawn = time.monotonic(), time.thread_time()

    def seconds_to_wait(self, shown: View, new: View) -> float:
        """How long until `new` should be drawn. A change that comes alone need not wait."""
        now, gap = time.monotonic(), self.SHORTEST_GAP
        gap_by_cost = (time.thread_time() - self._cpu_when_drawn) / self.SHARE_OF_A_CORE
        if new.differs_only_in_output(shown):
            gap_for_key = self._key_at + self.OUTPUT_DELAY_AFTER_KEY - self._drawn_at
            gap = max(gap, min(gap_by_cost, self.LONGEST_GAP_FOR_OUTPUT))
            gap = max(gap, min(gap_for_key, self.LONGEST_GAP_FOR_KEYS))
        elif new.phase == shown.phase and now > self._key_at + self.KEY_ANSWER_WINDOW:
            # Between iterations many things change in a row, and the engine needs the cores.
            gap = max(gap, min(gap_by_cost, self.LONGEST_GAP_FOR_CHANGE))
        return self._drawn_at + gap - now


class _MainScreen(Screen[None]):
    BLANK = True  # The panes cover it, so Textual need not draw it.


class Dashboard(App[None], inherit_bindings=False):
    """Shows a session. A subclass sets `KEYS`, and its `BINDINGS` from them."""

    TITLE = "ralph-tui"
    CSS_PATH = Path(__file__).with_name("dashboard.tcss")
    KEYS: tuple[Key, ...] = ()
    AUTO_FOCUS = None
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (110, "-wide")]
    VERTICAL_BREAKPOINTS = [(0, "-tiny"), (20, "-short"), (36, "-tall")]

    class ViewChanged(Message):
        """The store has a new view."""

    def __init__(self, session: Session) -> None:
        super().__init__(driver_class=TerminalDriver)
        self.session = session
        self.view = session.store.view  # as it was last drawn
        self.body = Body(session.repo)
        self.alerts = AlertBar()
        self._status = StatusLine(session.repo.root.name)
        self._footer = Footer(self.KEYS)
        self._app_keys = {key.action: key for key in self.KEYS if key.scope == "app"}
        self._pacer = FramePacer()
        self._next_frame: Timer | None = None
        theme.set_up_theme(self)

    def get_default_screen(self) -> Screen[None]:
        return _MainScreen(id="_default")

    def compose(self) -> ComposeResult:
        yield from (self._status, self.body, self.alerts, self._footer)

    def on_mount(self) -> None:
        self._clock = self.set_interval(1, self._tick, pause=True)
        store = self.session.store
        store.on_change = lambda: self.post_message(self.ViewChanged())
        store.on_reply = self.show_reply
        store.on_error = self.show_error
        self._show_view()
        self.body.open(self.body.subject)
        self.call_after_refresh(self._after_first_frame)

    def _after_first_frame(self) -> None:
        if not gc.isenabled():  # What start-up made lives on, so no collection need look at it.
            gc.freeze()
            gc.set_threshold(_OBJECTS_PER_COLLECTION)
            gc.enable()
        self.session.start_watching()

    def show_reply(self, text: str) -> None:
        self.notify(one_line(text, 400), timeout=4, markup=False)

    def copy_to_clipboard(self, text: str) -> None:
        super().copy_to_clipboard(text)
        in_background(copy_to_system_clipboard, text)

    def show_error(self, error: RalphError) -> None:
        self.notify(one_line(str(error), 400), severity="warning", timeout=4, markup=False)

    # Drawing

    def on_dashboard_view_changed(self) -> None:
        if self._next_frame:
            self._next_frame.stop()
            self._next_frame = None
        wait = self._pacer.seconds_to_wait(self.view, self.session.store.take())
        if wait > 0:
            self._next_frame = self.set_timer(wait, self.on_dashboard_view_changed)
        else:
            self._show_view()

    def _show_view(self) -> None:
        if not self.is_running:  # The panes are being removed.
            return
        if crash := self.session.store.crash:
            raise crash
        old, view = self.view, self.session.store.take()
        self.view = view
        self._pacer.frame_drawn()
        if view.leaving == "now" or (view.leaving and not view.busy):
            self.exit()
        elif view.advancing and view is not old and view.differs_only_in_output(old):
            # The other panes catch up at the next tick. Behind a dialog so does the output,
            # because there each frame dims the whole screen afresh.
            if len(self.screen_stack) == 1:
                self.body.show_output(view)
        else:
            self._show_in_all_panes()
            self.run_changed(old, view)

    def _show_in_all_panes(self) -> None:
        self.body.show(self.view)
        for bar in (self._status, self.alerts, self._footer):
            bar.view = self.view

    def run_changed(self, old: View, view: View) -> None:
        """Updates all that is not a pane: the window's title, the bell and the clock."""
        self.title = _window_title(view, self.session.repo.root.name)
        if _is_worth_a_bell(old, view):
            self.bell()
        if view.advancing:
            self._clock.resume()
        else:
            self._clock.pause()

    def _tick(self) -> None:
        """Moves all clocks on in one frame, which halves the CPU that a quiet run takes."""
        if not self.is_running:
            return
        self._show_in_all_panes()
        self._status.redraw()
        if self.view.run.wait:
            self.alerts.update_items()
        if self.view.in_lanes:
            self.body.lanes.reset()

    def on_body_arranged(self) -> None:
        self._footer.follow_focus(self.body.focused_scope, can_go_back=self.body.can_go_back)

    # Routing keys

    async def on_event(self, event: events.Event) -> None:
        """Holds each key back until all that the key before it set off has been handled."""
        if not isinstance(event, events.Key | events.Paste) or event.is_forwarded:
            await super().on_event(event)
            return
        self._pacer.key_pressed()
        receivers = (self.focused or self.screen).ancestors_with_self[:-1]
        await super().on_event(event)
        await _messages_handled([*receivers, self.screen])  # That may be a new dialog.

    def on_mouse_down(self) -> None:
        self._pacer.key_pressed()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """Dialogs and the search box have the keys to themselves, but abort always works."""
        if action == "abort":  # In the list of all runs, the key is for the selected one.
            return not hasattr(self.screen, "action_abort_selected")
        if len(self.screen_stack) > 1:
            return False
        return action in _WORK_WHILE_TYPING or not is_typing(self.screen)

    async def run_action(
        self,
        action: "str | ActionParseResult",
        default_namespace: DOMNode | None = None,
        namespaces: Mapping[str, DOMNode] | None = None,
    ) -> bool:
        """Runs any widget's action. One that is refused, or raises RalphError, says why."""
        key = self._app_keys.get(action) if isinstance(action, str) else None
        try:
            if key and self.check_action(key.action, ()):
                self._raise_if_refused(key)
            return await super().run_action(action, default_namespace, namespaces)
        except RalphError as error:
            self.clear_notifications()
            self.show_error(error)
            return True

    def _raise_if_refused(self, key: Key) -> None:
        if refusal := key.refusal(self.session.store.view):
            raise RalphError(refusal)

    async def press_key(self, key: Key) -> None:
        """Does what a key would, for the footer and the palette."""
        if key.scope == "app":
            await self.run_action(key.action)
            return
        if key.scope == "output":
            self.body.open(None)
        await self.action_on_right(key.action)

    async def on_footer_key_clicked(self, message: Footer.KeyClicked) -> None:
        await self.press_key(message.key)

    def on_alert_bar_alert_clicked(self, message: AlertBar.AlertClicked) -> None:
        self.body.open(IterationSubject(message.number))

    # Looking about

    async def action_on_right(self, action: str) -> None:
        """Runs an action of the right pane or its viewer, wherever the focus is."""
        if self.body.zoomed and self.body.active_list:
            self.body.open(self.body.subject)
        if not await self.run_action(action, self.body.right):
            await self.run_action(action, self.body.viewer)

    def action_focus_list(self, index: int) -> None:
        self.body.focus_list(self.body.lists[index])

    def action_next_pane(self, by: int) -> None:
        """Textual's own order of focus would leave out the panes that a zoom hides."""
        body = self.body
        stops: list[DOMNode] = [*body.lists, body.right]
        here: DOMNode = body.active_list or body.right
        if self.alerts.worst_alert:
            stops.append(self.alerts)
            if self.focused is self.alerts:
                here = self.alerts
        index = (stops.index(here) + by) % len(stops)
        if index < len(body.lists):
            body.focus_list(body.lists[index])
            return
        body.open(body.subject)
        if stops[index] is self.alerts:
            self.screen.set_focus(self.alerts)

    def action_show_changes(self) -> None:
        self._toggle_page(ChangesSubject())

    def action_show_now(self) -> None:
        self._toggle_page(NowSubject())

    def action_show_notes(self) -> None:
        self._toggle_page(NotesSubject())

    def _toggle_page(self, subject: Subject) -> None:
        self.body.open(None if self.body.subject == subject else subject)

    def action_show_alert(self) -> None:
        alert = self.alerts.worst_alert
        if alert is None or not alert.raised_by:
            raise RalphError("No alert is in view.")
        self.body.open(IterationSubject(alert.raised_by))

    async def action_filter_list(self) -> None:
        pane = self.body.active_list or self.body.plan
        self.body.focus_list(pane)
        await pane.start_filter()

    def action_zoom(self) -> None:
        self.body.toggle_zoom()

    def action_go_back(self) -> None:
        """Takes one step back: out of a search, then to the output, then out of the warnings."""
        body = self.body
        if not body.active_list and body.viewer.clear_search_and_selection():
            return
        if body.active_list and body.active_list.clear_filter():
            return
        self.clear_notifications()
        was_at_output = not body.can_go_back
        body.go_back()
        if was_at_output:
            self.go_back_from_output()

    def go_back_from_output(self) -> None:
        """What `esc` does at the output, if anything."""

    def action_switch_theme(self) -> None:
        theme.switch_theme(self)

    def action_help(self) -> None:
        modes = self.view.modes
        name = f"help {sorted(modes)}"
        if not self.is_screen_installed(name):  # It is kept, because building it takes a frame.
            keys = [key for key in self.KEYS if key.mode is None or key.mode in modes]
            self.install_screen(HelpDialog(keys), name)
        self.push_screen(name)

    def action_command_palette(self) -> None:
        scopes = {"app"}
        if not self.view.ready:
            scopes.add("output")
        if self.body.focused_scope == "details":
            scopes.add("details")
        keys = [key for key in self.KEYS if key.shown and key.scope in scopes]
        self.push_screen(KeyPalette(keys, self.view, self.press_key))


async def _messages_handled(nodes: Iterable[DOMNode]) -> None:
    """Waits until each node in turn has worked through the messages that it has now."""
    with suppress(TimeoutError):  # A widget that has crashed never gets to it.
        async with asyncio.timeout(_LONGEST_KEY_SECONDS):
            for node in dict.fromkeys(nodes):
                handled = asyncio.Event()
                if node.call_later(handled.set):
                    await handled.wait()


def _window_title(view: View, project: str) -> str:
    state = f"{MARKS[view.phase].glyph} {view.phase}"
    if view.replay:
        state = "replay"
    elif view.live and view.run.iterations:
        state += f" #{view.run.last_number}"
    done, total = view.task_counts
    return dotted(state, f"{done}/{total}" if total else None, one_line(project, 40), "ralph-tui")


def _is_worth_a_bell(old: View, view: View) -> bool:
    """True only for news, and not for a run that ended earlier and comes back into view."""
    if view.replay or view.phase not in _PHASES_THAT_RING:
        return False
    if old.run.start.run != view.run.start.run:
        return True
    return old.busy and old.phase != view.phase
