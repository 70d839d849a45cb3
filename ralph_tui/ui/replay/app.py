"""The dashboard, stepping through a past run."""

from pathlib import Path

from textual.widgets import Input

from ralph_tui.ui.app import Dashboard
from ralph_tui.ui.key import app_bindings
from ralph_tui.ui.replay.keys import replay_keys
from ralph_tui.ui.replay.session import ReplaySession


class Replay(Dashboard, inherit_bindings=False):
    CSS_PATH = str(Path(__file__).parents[1] / Dashboard.CSS_PATH)
    KEYS = replay_keys(Dashboard.KEYS)
    BINDINGS = app_bindings(KEYS)
    session: ReplaySession

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        """The stepping keys come before a pane's, but not before a dialog's or a text box's."""
        index = parameters[0] if action == "press" else None
        if isinstance(index, int) and self.KEYS[index].group == "Replay":
            return len(self.screen_stack) == 1 and not isinstance(self.focused, Input)
        return super().check_action(action, parameters)

    def action_replay_by(self, steps: int) -> None:
        self.session.go_to(self.session.position + steps)

    def action_replay_start(self) -> None:
        self.session.go_to(0)

    def action_replay_end(self) -> None:
        self.session.go_to(self.session.last)

    async def action_quit(self) -> None:
        self.exit()
