"""The help, and the questions asked on editing and quitting."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Literal

from rich.segment import Segment
from rich.style import Style as RichStyle
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import VerticalScroll
from textual.content import Content
from textual.geometry import Size
from textual.strip import Strip
from textual.style import Style
from textual.widget import Widget
from textual.widgets import Static

from ralph_tui.ui.key import Key
from ralph_tui.ui.lines import EMPTY, joined, mark, words
from ralph_tui.ui.marks import ACCENT, MUTED
from ralph_tui.ui.overlay import Overlay

Leaving = Literal["finish", "abort", "detach"]


class Dialog(VerticalScroll):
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


class LongText(Widget):
    """Wrapped lines, of which only those in view are drawn."""

    ALLOW_SELECT = False

    def __init__(self, lines: list[Content]) -> None:
        super().__init__()
        self._lines = lines
        self._wrapped: dict[int, list[Content]] = {}
        self._inks: dict[Style, RichStyle] = {}

    def _rows(self, width: int) -> list[Content]:
        if width not in self._wrapped:
            self._wrapped[width] = [
                row
                for line in self._lines
                for row in (line.wrap(width) if line.cell_length > width > 0 else [line])
            ]
        return self._wrapped[width]

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        return len(self._rows(width))

    def notify_style_update(self) -> None:
        super().notify_style_update()
        self._inks.clear()

    def render_line(self, y: int) -> Strip:
        width = self.size.width
        rows = self._rows(width)
        row = rows[y] if y < len(rows) else EMPTY
        segments = [Segment(text, self._ink(style)) for text, style in row.render(end="")]
        return Strip(segments).adjust_cell_length(width, self._ink(Style.null()))

    def _ink(self, style: Style) -> RichStyle:
        if style not in self._inks:
            self._inks[style] = (self.visual_style + style).rich_style
        return self._inks[style]


def key_line(key: str, text: str, style: str = "") -> Content:
    return Content.assemble((key.rjust(5), f"bold {ACCENT}"), "  ", (text, style))


class HelpScreen(Overlay[None]):
    AUTO_FOCUS = "Dialog"
    BINDINGS = [Binding("escape,q,question_mark", "dismiss")]

    def __init__(self, keys: Sequence[Key]) -> None:
        super().__init__()
        self._keys = [key for key in keys if key.shown]

    def compose(self) -> ComposeResult:
        yield Dialog("Keys", "j/k scroll · esc close", [], LongText(list(self._lines())))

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
