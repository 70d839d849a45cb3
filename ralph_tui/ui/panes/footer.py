"""The bottom line: the keys that work now, and what the agent's processes use."""

from collections.abc import Sequence

from textual import events
from textual.content import Content
from textual.message import Message

from ralph_tui.text import plural
from ralph_tui.ui.key import APP_SCOPES, Key, Scope
from ralph_tui.ui.lines import EMPTY, joined, spread
from ralph_tui.ui.marks import ACCENT, MUTED
from ralph_tui.ui.painted import Spans, spans_of
from ralph_tui.ui.panes.base import Pane
from ralph_tui.ui.view import View

Offers = dict[str, list[Key]]  # Keys that share a word, like + and -, share a hint.

_GAP = Content("  ")
_FIRST_TO_GO = ("progress", "limit", "edit", "zoom", "changes", "freeze", "now", "commands")
_LAST_TO_GO = ("quit", "undo", "note", "step", "back")
_BACK = "go_back"


class Footer(Pane):
    class Pressed(Message):
        def __init__(self, key: Key) -> None:
            super().__init__()
            self.key = key

    def __init__(self, keys: Sequence[Key]) -> None:
        super().__init__()
        self._keys = keys
        self._scope: Scope = "list"
        self._away = False

    def follow(self, scope: Scope, *, away: bool) -> None:
        """`away`: there is somewhere for escape to come back from."""
        if (scope, away) != (self._scope, self._away):
            self._scope, self._away = scope, away
            self.refresh()

    def inputs(self, view: View) -> object:
        return self._offers(view), view.live and view.load

    def _offers(self, view: View) -> Offers:
        offers: Offers = {}
        for key in self._keys:
            word = "back" if key.action == _BACK and self._away else key.word(view)
            if word and key.scope in (*APP_SCOPES, self._scope) and not key.refusal(view):
                offers.setdefault(word, []).append(key)
        return offers

    def _fitting(self) -> Offers:
        offers, load = self._offers(self.view), _load(self.view)

        def worth(word: str) -> int:
            if word in _FIRST_TO_GO:
                return _FIRST_TO_GO.index(word) - len(_FIRST_TO_GO)
            if offers[word][0].group in ("Run", "Replay") and word != "step":
                return len(_LAST_TO_GO) + 1
            return _LAST_TO_GO.index(word) + 1 if word in _LAST_TO_GO else 0

        spare = [word for word, keys in reversed(offers.items()) if not keys[0].essential]
        room = self.size.width - _hints(offers).cell_length
        for word in sorted(spare, key=worth):
            beside = load.cell_length + 2 if load and worth(word) < 0 else 0
            if room < beside:
                room += _hint(word, offers.pop(word)).cell_length + _GAP.cell_length
        return offers

    def rows(self) -> list[Spans]:
        hints, load, width = _hints(self._fitting()), _load(self.view), self.size.width
        fits = hints.cell_length + load.cell_length + 2 <= width
        return [spans_of(spread(hints, load if fits else EMPTY, width))]

    def on_click(self, event: events.Click) -> None:
        x = event.x - self.gutter.left
        for word, keys in self._fitting().items():
            width = _hint(word, keys).cell_length
            if 0 <= x < width:
                slashes = "/".join(key.shown for key in keys)[:x].count("/")
                self.post_message(self.Pressed(keys[min(slashes, len(keys) - 1)]))
            x -= width + _GAP.cell_length


def _hint(word: str, keys: list[Key]) -> Content:
    return Content.assemble(("/".join(key.shown for key in keys), f"bold {ACCENT}"), " ", word)


def _hints(offers: Offers) -> Content:
    return joined((_hint(word, keys) for word, keys in offers.items()), _GAP)


def _load(view: View) -> Content:
    load = view.load
    if load is None or not view.live:
        return EMPTY
    text = f"{plural(load.processes, 'proc')} · {load.cpu_percent:.0f}% CPU"
    return Content.styled(f"{text} · {load.rss_bytes / 2**20:,.0f} MB", MUTED)
