"""The welcome screen's checklist and agent choice."""

from collections.abc import Sequence

from textual.binding import Binding
from textual.content import Content
from textual.message import Message
from textual.widgets import OptionList, Static
from textual.widgets.option_list import Option

from ralph_tui.project.init_plan import InitPlan, InitStep
from ralph_tui.ui.lines import joined, words
from ralph_tui.ui.marks import ACCENT, MUTED, SUCCESS, WARNING


class Checklist(OptionList):
    BORDER_TITLE = "Set-up"
    BORDER_SUBTITLE = "none of your files is overwritten"
    BINDINGS = [
        Binding("space", "select"),
        Binding("enter", "app.accept"),
        Binding("j", "cursor_down"),
        Binding("k", "cursor_up"),
    ]

    def show(self, offers: InitPlan) -> None:
        cursor = self.highlighted
        self.set_options(
            Option(_row(step, offers), id=step.name, disabled=step.state != "offer")
            for step in offers.steps()
        )
        self.highlighted = cursor

    def on_focus(self) -> None:
        if self.highlighted is None:
            self.action_first()


def _row(step: InitStep, offers: InitPlan) -> Content:
    if step.state == "found":
        box, style = (" ✓ ", SUCCESS), MUTED
    elif step.state == "lacking":
        box, style = (
            ((" ! ", WARNING), WARNING) if step.name == "agent" else ((" · ", MUTED), MUTED)
        )
    elif step.name in offers.declined:
        box, style = ("[ ]", MUTED), MUTED
    else:
        box, style = ("[x]", f"bold {ACCENT}"), ""
    return Content.assemble(
        box, " ", (f"{step.name.capitalize():<9}", "bold"), words(step.detail, style)
    )


class AgentChoice(Static, can_focus=True):
    BORDER_TITLE = "Agent"
    BINDINGS = [Binding("right,l,space", "turn(1)"), Binding("left,h", "turn(-1)")]

    class Changed(Message):
        pass

    def __init__(self, names: Sequence[str]) -> None:
        super().__init__()
        self._names, self._index = names, 0

    @property
    def chosen(self) -> str:
        return self._names[self._index]

    def render(self) -> Content:
        choices = (
            Content.styled(f"● {name}", f"bold {ACCENT}")
            if name == self.chosen
            else Content.styled(f"○ {name}", MUTED)
            for name in self._names
        )
        return joined(choices, Content("    "))

    def action_turn(self, by: int) -> None:
        self._index = (self._index + by) % len(self._names)
        self.refresh()
        self.post_message(self.Changed())

    def on_click(self) -> None:
        self.action_turn(1)
