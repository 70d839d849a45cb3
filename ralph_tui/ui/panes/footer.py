"""The bottom line: the keys that work now, and what the agent's processes use."""

from textual.content import Content

from ralph_tui.text import plural
from ralph_tui.ui.keys import KEYS
from ralph_tui.ui.lines import EMPTY, joined, spread
from ralph_tui.ui.marks import ACCENT, MUTED
from ralph_tui.ui.panes.base import Pane
from ralph_tui.ui.view import View

_FIRST_TO_GO = ("freeze", "limit", "edit")


class Footer(Pane):
    def inputs(self, view: View) -> object:
        return _offers(view), view.live and view.load

    def render(self) -> Content:
        width, offers = self.size.width, _offers(self.view)
        essential = {key.shown for key in KEYS if key.essential}
        spare = [word for word, shown in offers.items() if shown not in essential]
        spare.sort(key=lambda word: word in _FIRST_TO_GO)
        while spare and _hints(offers).cell_length > width:
            del offers[spare.pop()]
        hints, load = _hints(offers), _load(self.view)
        fits = hints.cell_length + load.cell_length + 2 <= width
        return spread(hints, load if fits else EMPTY, width)


def _offers(view: View) -> dict[str, str]:
    """Each word with its keys. Keys that share a word, like + and -, share a hint."""
    offers: dict[str, str] = {}
    for key in KEYS:
        if (word := key.word(view)) and not key.refusal(view):
            offers[word] = f"{offers[word]}/{key.shown}" if word in offers else key.shown
    return offers


def _hints(offers: dict[str, str]) -> Content:
    hints = (Content.assemble((key, f"bold {ACCENT}"), " ", word) for word, key in offers.items())
    return joined(hints, Content("  "))


def _load(view: View) -> Content:
    load = view.load
    if load is None or not view.live:
        return EMPTY
    text = f"{plural(load.processes, 'proc')} · {load.cpu_percent:.0f}% CPU"
    return Content.styled(f"{text} · {load.rss_bytes / 2**20:,.0f} MB", MUTED)
