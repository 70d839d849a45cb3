"""The actions that act on the run. Each returns at once; its answer arrives on the board."""

from textual.app import App

from ralph_tui.control import commands
from ralph_tui.journal.events import HoldDecision
from ralph_tui.ui.live.session import Session
from ralph_tui.ui.mending import Mending


class Steering(App[None], inherit_bindings=False):
    session: Session
    _mending: Mending

    def action_toggle_run(self) -> None:
        self.session.toggle()

    def action_step(self) -> None:
        self.session.step()

    def action_abort(self) -> None:
        self.session.abort()
        if len(self.screen_stack) > 1 and self.screen.name != "note":  # A draft is kept.
            self.pop_screen()

    def action_abort_lane(self) -> None:
        self._mending.abort_lane()

    def action_freeze(self) -> None:
        self.session.freeze()

    def action_change_limit(self, by: int) -> None:
        self.session.change_limit(by)

    def action_next_plan(self) -> None:
        self.session.choose_next_plan()

    def action_next_contract(self) -> None:
        self.session.choose_next_contract()

    def action_split(self) -> None:
        self.session.request(commands.SplitTask())

    def action_skip_wait(self) -> None:
        self.session.skip_wait()

    def action_adopt_check(self) -> None:
        self.session.adopt_check()

    def action_note(self) -> None:
        self._mending.note()

    def action_edit(self) -> None:
        self._mending.edit()

    def action_mark_task(self, name: str) -> None:
        self._mending.mark_task(name)

    def action_rule(self, decision: HoldDecision) -> None:
        self._mending.rule(decision)

    def action_undo(self) -> None:
        self._mending.undo()

    def action_redo(self) -> None:
        self.session.request(commands.Redo())

    def action_detach(self) -> None:
        self.session.detach()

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
