"""The help, and the questions asked on editing and quitting."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Literal

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import VerticalScroll
from textual.content import Content
from textual.geometry import Size
from textual.widget import Widget
from textual.widgets import Static

from ralph_tui.ui.key import Key
from ralph_tui.ui.lines import EMPTY, hanging, joined, mark, words
from ralph_tui.ui.marks import ACCENT, MUTED
from ralph_tui.ui.overlay import Overlay
from ralph_tui.ui.painted import Painted, Spans, spans_of

Leaving = Literal["finish", "abort", "detach"]


class Dialog(VerticalScroll, Painted):
    BINDINGS = [
        Binding("j", "scroll_down"),
        Binding("k", "scroll_up"),
        Binding("g", "scroll_home"),
        Binding("G", "scroll_end"),
    ]

    def __init__(self, title: str, hint: str, lines: list[Content], *below: Widget) -> None:
        text = [Static(Content("\n").join(lines))] if lines else []
        super().__init__(*text, *below)
        self.border_title = Content(title)
        self.border_subtitle = Content(hint)


class LongText(Painted):
    """Wrapped lines, which go on under their column `hang`."""

    def __init__(self, lines: list[Content], hang: int) -> None:
        super().__init__()
        self._lines, self._hang = lines, hang
        self._wrapped: dict[int, list[Content]] = {}

    def _rows(self, width: int) -> list[Content]:
        if width not in self._wrapped:
            self._wrapped[width] = [
                row for line in self._lines for row in hanging(line, width, self._hang)
            ]
        return self._wrapped[width]

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        return len(self._rows(width))

    def rows(self) -> list[Spans]:
        return [*map(spans_of, self._rows(self.size.width))]


def key_line(key: str, text: str, style: str = "") -> Content:
    return Content.assemble((key.rjust(5), f"bold {ACCENT}"), "  ", (text, style))


class HelpScreen(Overlay[None]):
    AUTO_FOCUS = "Dialog"
    BINDINGS = [Binding("escape,q,question_mark", "dismiss")]

    def __init__(self, keys: Sequence[Key]) -> None:
        super().__init__()
        self._keys = [key for key in keys if key.shown]

    def compose(self) -> ComposeResult:
        yield Dialog("Keys", "j/k scroll · esc close", [], LongText(list(self._lines()), hang=14))

    def on_screen_suspend(self) -> None:
        self.query_one(Dialog).scroll_home(animate=False, immediate=True)

    def _lines(self) -> Iterator[Content]:
        for group, keys in groupby(self._keys, lambda key: key.group):
            for index, key in enumerate(keys):
                heading = ("" if index else group).ljust(7)
                yield Content.assemble((heading, MUTED), key_line(key.shown, key.help))
            yield EMPTY
        verdicts = ("done", "progress", "idle", "failed", "aborted", "warning")
        yield joined((Content.assemble(mark(it), f" {it}") for it in verdicts), Content("  "))


class EditScreen(Overlay[str | None]):
    BINDINGS = [
        Binding("e,enter", "dismiss('plan')"),
        Binding("p", "dismiss('prompt')"),
        Binding("escape", "dismiss"),
    ]

    def __init__(self, plan: str, prompt: str) -> None:
        super().__init__()
        self._lines = [
            key_line("e", "The plan    ") + words(plan, MUTED),
            key_line("p", "The prompt  ") + words(prompt, MUTED),
        ]

    def compose(self) -> ComposeResult:
        yield Dialog("Edit", "esc cancel", [EMPTY, *self._lines, EMPTY])


class QuitScreen(Overlay[Leaving | None]):
    BINDINGS = [
        Binding("f,enter", "dismiss('finish')"),
        Binding("a", "dismiss('abort')"),
        Binding("d", "dismiss('detach')"),
        Binding("escape", "dismiss"),
    ]

    def compose(self) -> ComposeResult:
        choices = [
            key_line("f", "Finish this iteration, then quit"),
            key_line("a", "Abort it now and quit"),
            key_line("d", "Detach: the run goes on; ralph-tui comes back to it"),
        ]
        yield Dialog(
            "Quit", "esc stay", [EMPTY, Content("An agent is running."), EMPTY, *choices, EMPTY]
        )
