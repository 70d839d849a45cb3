"""The bottom line: the keys that work now, and what the agent's processes use."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from textual import events
from textual.content import Content
from textual.message import Message

from ralph_tui.text import plural
from ralph_tui.ui.keys import Key, KeyScope
from ralph_tui.ui.panes.base import Pane
from ralph_tui.ui.rows import EMPTY, GAP, dotted, joined, key_hint, muted, spread

# The order in which hints are dropped from a footer that is too narrow. The first group also
# makes way for the process figures. Then go the unlisted ones, the second group, and the run's.
_FIRST_TO_GO = (
    "progress",
    "limit",
    "edit",
    "zoom",
    "changes",
    "freeze",
    "now",
    "tell now",
    "settings",
    "commands",
)
_LATER_TO_GO = ("quit", "undo", "note", "step", "back")


class _Hint(NamedTuple):
    """A word and its keys. Keys that have the same word, like + and -, share a hint."""

    word: str
    keys: list[Key]

    @property
    def text(self) -> Content:
        return key_hint("/".join(key.shown or "" for key in self.keys), self.word)

    @property
    def importance(self) -> tuple[int, int]:
        if self.word in _FIRST_TO_GO:
            return 0, _FIRST_TO_GO.index(self.word)
        if self.word in _LATER_TO_GO:
            return 2, _LATER_TO_GO.index(self.word)
        if self.keys[0].group in ("Run", "Replay"):
            return 3, 0
        return 1, 0


class Footer(Pane):
    """Unlike Textual's own, it drops the least important hints first, and words them by state."""

    class KeyClicked(Message):
        """The user clicked a key's hint."""

        def __init__(self, key: Key) -> None:
            super().__init__()
            self.key = key

    def __init__(self, keys: Sequence[Key]) -> None:
        super().__init__()
        self._keys = keys
        self._scope: KeyScope = "list"
        self._can_go_back = False
        self._shown_hints: list[_Hint] = []

    def follow_focus(self, scope: KeyScope, *, can_go_back: bool) -> None:
        if (scope, can_go_back) != (self._scope, self._can_go_back):
            self._scope, self._can_go_back = scope, can_go_back
            self.redraw()

    def rows(self) -> list[Content]:
        width, figures = self.size.width, self._process_figures()
        self._shown_hints = self._hints_that_fit(width, figures)
        hints = _hints_text(self._shown_hints)
        if hints.cell_length + GAP.cell_length + figures.cell_length > width:
            figures = EMPTY
        return [spread(hints, figures, width)]

    def on_click(self, event: events.Click) -> None:
        x = event.x - self.gutter.left
        for hint in self._shown_hints:
            if 0 <= x < hint.text.cell_length:
                slashes_before = hint.text.plain[:x].count("/")
                key = hint.keys[min(slashes_before, len(hint.keys) - 1)]
                self.post_message(self.KeyClicked(key))
            x -= hint.text.cell_length + GAP.cell_length

    def _all_hints(self) -> list[_Hint]:
        hints: dict[str, _Hint] = {}
        for key in self._keys:
            if key.scope not in ("app", self._scope):
                continue
            word = key.footer_word(self.view)
            if key.action == "go_back" and self._can_go_back:
                word = "back"
            if word and not key.refusal(self.view):
                hints.setdefault(word, _Hint(word, [])).keys.append(key)
        return list(hints.values())

    def _hints_that_fit(self, width: int, figures: Content) -> list[_Hint]:
        hints = self._all_hints()
        spare_cells = width - _hints_text(hints).cell_length
        optional = [hint for hint in reversed(hints) if not hint.keys[0].essential]
        for hint in sorted(optional, key=lambda hint: hint.importance):
            needed_cells = 0
            if figures and hint.word in _FIRST_TO_GO:
                needed_cells = GAP.cell_length + figures.cell_length
            if spare_cells < needed_cells:
                hints = [kept for kept in hints if kept is not hint]
                spare_cells += GAP.cell_length + hint.text.cell_length
        return hints

    def _process_figures(self) -> Content:
        usage = self.view.process_usage
        if usage is None or not self.view.live:
            return EMPTY
        cpu, memory = f"{usage.cpu_percent:.0f}% CPU", f"{usage.rss_bytes / 2**20:,.0f} MB"
        return muted(dotted(plural(usage.processes, "proc"), cpu, memory))


def _hints_text(hints: Iterable[_Hint]) -> Content:
    return joined((hint.text for hint in hints), GAP)
