"""The help, and the question asked on quitting."""

from collections.abc import Iterator
from itertools import groupby
from typing import Literal

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import VerticalScroll
from textual.content import Content
from textual.screen import ModalScreen
from textual.widgets import Static

from ralph_tui.ui.keys import KEYS
from ralph_tui.ui.lines import EMPTY, joined, mark
from ralph_tui.ui.marks import ACCENT, MUTED

Leaving = Literal["finish", "abort", "detach"]


class Dialog(VerticalScroll):
    BINDINGS = [Binding("j", "scroll_down"), Binding("k", "scroll_up")]

    def __init__(self, title: str, hint: str, lines: list[Content]) -> None:
        super().__init__(Static(Content("\n").join(lines)))
        self.border_title = Content(title)
        self.border_subtitle = Content(hint)


def _entry(key: str, text: str, style: str = "") -> Content:
    return Content.assemble((key.rjust(5), f"bold {ACCENT}"), "  ", (text, style))


class HelpScreen(ModalScreen[None]):
    BINDINGS = [Binding("escape,q,question_mark", "dismiss")]

    def compose(self) -> ComposeResult:
        yield Dialog("Keys", "esc close", list(self._lines()))

    def _lines(self) -> Iterator[Content]:
        for group, keys in groupby((key for key in KEYS if key.shown), lambda key: key.group):
            for index, key in enumerate(keys):
                heading = ("" if index else group).ljust(6)
                yield Content.assemble((heading, MUTED), _entry(key.shown, key.help))
            yield EMPTY
        verdicts = ("done", "progress", "idle", "failed", "aborted", "warning")
        yield joined((Content.assemble(mark(it), f" {it}") for it in verdicts), Content("  "))


class QuitScreen(ModalScreen[Leaving | None]):
    BINDINGS = [
        Binding("f,enter", "dismiss('finish')"),
        Binding("a", "dismiss('abort')"),
        Binding("d", "dismiss('detach')"),
        Binding("escape", "dismiss"),
    ]

    def compose(self) -> ComposeResult:
        choices = [
            _entry("f", "Finish this iteration, then quit"),
            _entry("a", "Abort it now and quit"),
            _entry("d", "Detach: the run goes on; ralph-tui comes back to it"),
        ]
        yield Dialog(
            "Quit", "esc stay", [EMPTY, Content("An agent is running."), EMPTY, *choices, EMPTY]
        )
