"""The dashboard: the view goes down to the panes, and keys go to the session."""

import gc
import time
from contextlib import closing

from textual.app import App, ComposeResult
from textual.containers import Horizontal, Vertical
from textual.message import Message

from ralph_tui.errors import RalphError
from ralph_tui.record.control import Command, CommandName
from ralph_tui.record.launcher import Launcher
from ralph_tui.record.state import Run
from ralph_tui.text import one_line
from ralph_tui.ui.key import app_bindings
from ralph_tui.ui.keys import KEYS
from ralph_tui.ui.live.session import Session
from ralph_tui.ui.mending import Mending
from ralph_tui.ui.output.pane import OutputPane
from ralph_tui.ui.panes.alerts import AlertBar
from ralph_tui.ui.panes.base import ListPane, Pane
from ralph_tui.ui.panes.commits import CommitsPane
from ralph_tui.ui.panes.footer import Footer
from ralph_tui.ui.panes.iterations import IterationsPane
from ralph_tui.ui.panes.plan import PlanPane
from ralph_tui.ui.panes.ready import ReadyPane
from ralph_tui.ui.panes.status import StatusLine
from ralph_tui.ui.terminal import guarded_terminal

_FRAME_SECONDS = 1 / 60


def run_dashboard(launcher: Launcher) -> Run | None:
    """The last run that it showed live. Raises the error of a run that never started."""
    gc.disable()  # until the first frame: start-up makes many objects and little garbage
    with closing(Session(launcher)) as session:
        app = Dashboard(session)
        with guarded_terminal(lambda: session.board.post(leaving="now")):
            app.run()
    if app.return_code:
        raise RalphError(
            "The dashboard crashed. A live run finishes its iteration and spends no more.",
            "Open it again with `ralph-tui`.",
        )
    view = session.board.view
    if view.start_error and launcher.starting and not view.watched:
        raise view.start_error
    return view.run if view.watched else None


class Dashboard(App[None], inherit_bindings=False):
    TITLE = "ralph-tui"
    CSS_PATH = "dashboard.tcss"
    KEYS = KEYS  # A subclass that changes these sets its BINDINGS from them too.
    BINDINGS = app_bindings(KEYS)
    ENABLE_COMMAND_PALETTE = False
    AUTO_FOCUS = None
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (110, "-wide")]
    VERTICAL_BREAKPOINTS = [(0, "-tiny"), (20, "-short"), (36, "-tall")]

    class Changed(Message):
        """The board has a new view."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session = session
        self.view = session.board.view
        self._status, self._alerts = StatusLine(), AlertBar()
        plan, iterations = PlanPane(), IterationsPane()
        self._lists: list[ListPane] = [plan, iterations, CommitsPane()]
        self._mending = Mending(self, session, plan, iterations, self._alerts)
        self._ready_pane, self._output, self._footer = ReadyPane(), OutputPane(), Footer()
        self._panes: list[Pane] = [self._status, *self._lists, self._ready_pane]
        self._panes += [self._alerts, self._footer]
        self._shown_at = 0.0

    def compose(self) -> ComposeResult:
        for pane in self._panes:
            pane.view = self.view
        self._choose_main_pane()
        yield self._status
        yield Horizontal(Vertical(*self._lists, id="lists"), self._ready_pane, self._output)
        yield self._alerts
        yield self._footer

    def on_mount(self) -> None:
        self._clock = self.set_interval(1, self._tick, pause=True)
        self.session.board.on_change = lambda: self.post_message(self.Changed())
        self.session.board.on_refusal = lambda error: self._say(str(error))
        self.session.board.on_answer = self._answer
        self._show()
        self._focus_main_pane()
        self.call_after_refresh(self._after_first_frame)

    def _tick(self) -> None:
        self._status.refresh()
        if self.view.run.wait:
            self._alerts.rebuild()

    def _after_first_frame(self) -> None:
        if not gc.isenabled():
            gc.freeze()
            gc.enable()
        self.session.watch()

    def on_dashboard_changed(self) -> None:
        """A lone change is shown at once, and a burst once a frame."""
        wait = self._shown_at + _FRAME_SECONDS - time.monotonic()
        if wait > 0:
            self.set_timer(wait, self._show)
        else:
            self._show()

    def _show(self) -> None:
        if crash := self.session.board.crash:
            raise crash
        old, view = self.view, self.session.board.take()
        self.view, self._shown_at = view, time.monotonic()
        if view.leaving == "now" or (view.leaving and not view.busy):
            self.exit()
            return
        if view.ready != old.ready:
            self._choose_main_pane()
            if self.screen_stack[0].focused not in self._lists:
                self._focus_main_pane()
        if view.folder and view.watched:
            self._output.show(view.folder, view.run, view.activities)
        for pane in self._panes:
            pane.show(view)
        if view.run.state in ("running", "pausing", "waiting"):
            self._clock.resume()
        else:
            self._clock.pause()
        if old.busy and not view.busy and self.screen.name == "quit":
            self.pop_screen()

    def _choose_main_pane(self) -> None:
        self._ready_pane.display = self.view.ready
        self._output.display = not self.view.ready

    def _focus_main_pane(self) -> None:
        self.screen_stack[0].set_focus(self._ready_pane if self.view.ready else self._output)

    def _say(self, text: str) -> None:
        self.notify(one_line(text, 400), severity="warning", timeout=4, markup=False)

    def _answer(self, text: str) -> None:
        self.notify(one_line(text, 400), timeout=4, markup=False)

    async def action_press(self, index: int) -> None:
        key = self.KEYS[index]
        try:
            if refusal := key.refusal(self.session.board.view):
                raise RalphError(refusal)
            await self.run_action(key.action)
        except RalphError as error:
            self.clear_notifications()
            self._say(str(error))

    def action_toggle_run(self) -> None:
        self.session.toggle()

    def action_step(self) -> None:
        self.session.step()

    def action_abort(self) -> None:
        self.session.abort()
        if len(self.screen_stack) > 1 and self.screen.name != "note":  # A draft is kept.
            self.pop_screen()

    def action_freeze(self) -> None:
        self.session.freeze()

    def action_change_limit(self, by: int) -> None:
        self.session.change_limit(by)

    def action_next_plan(self) -> None:
        self.session.choose_next_plan()

    def action_skip_wait(self) -> None:
        self.session.skip_wait()

    def action_adopt_check(self) -> None:
        self.session.adopt_check()

    def action_note(self) -> None:
        self._mending.note()

    def action_edit(self) -> None:
        self._mending.edit()

    def action_mark_task(self, name: CommandName) -> None:
        self._mending.mark_task(name)

    def action_undo(self) -> None:
        self._mending.undo()

    def action_redo(self) -> None:
        self.session.request(Command("redo"))

    def action_detach(self) -> None:
        self.session.detach()

    def action_go_back(self) -> None:
        self.clear_notifications()
        if self.focused in self._lists:
            self._focus_main_pane()
        else:
            self._alerts.hide_passing()
            self.session.back_to_run()
        for pane in self._lists:
            pane.go_home()

    def action_help(self) -> None:
        from ralph_tui.ui.dialogs import HelpScreen

        self.push_screen(HelpScreen())

    async def action_quit(self) -> None:
        from ralph_tui.ui.dialogs import QuitScreen

        view = self.session.board.view
        if not view.busy:
            self.exit()
        elif view.run.state in ("paused", "waiting") and not view.run.open_iterations:
            self.session.finish_and_leave()
        else:
            self.push_screen(QuitScreen(name="quit"), self._leave)

    def _leave(self, how: str | None) -> None:
        if how == "finish":
            self.session.finish_and_leave()
        elif how == "abort":
            self.session.abort_and_leave()
        elif how == "detach":
            self.session.detach()
