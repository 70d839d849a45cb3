"""The detail pane's small parts: its tabs and its search box."""

from textual import events
from textual.binding import Binding
from textual.content import Content
from textual.message import Message
from textual.widget import Widget
from textual.widgets import Input

from ralph_tui.ui.marks import ACCENT, MUTED, PRIMARY

TABS = ("Review", "Prompt", "Transcript", "Checks")


class TabBar(Widget):
    ALLOW_SELECT = False
    current = TABS[0]

    class Chosen(Message):
        def __init__(self, tab: str) -> None:
            super().__init__()
            self.tab = tab

    def render(self) -> Content:
        chosen = f"bold {PRIMARY} on $primary 20%"
        return Content.assemble(
            *((f"[{tab}]", chosen) if tab == self.current else (f" {tab} ", MUTED) for tab in TABS),
            ("  h/l", f"bold {ACCENT}"),
        )

    def on_click(self, event: events.Click) -> None:
        x = event.x
        for tab in TABS:
            if (x := x - len(tab) - 2) < 0:
                self.post_message(self.Chosen(tab))
                return


class SearchBox(Input):
    BINDINGS = [Binding("escape", "cancel", "Stop searching", show=False)]

    async def action_cancel(self) -> None:
        self.value = ""
        await self.action_submit()
