"""A canvas must give the cells that an ordinary Textual widget would."""

import pytest
from rich.color import ColorSystem
from textual import constants
from textual.app import App
from textual.content import Content
from textual.widget import Widget

from ralph_tui.ui.canvas import Canvas
from ralph_tui.ui.theme import ADDED, REMOVED

LINES = [
    Content.assemble(("✓ ", "$text-success"), ("漢字 done", "bold"), (" later", "$foreground 60%")),
    Content("a line that is far too long for its pane"),
    Content.assemble(("▌", "$text-accent"), "chosen").stylize_before("on $primary 25%"),
]


class Ours(Canvas, can_focus=True):
    def rows(self):
        return LINES


class Theirs(Widget, can_focus=True):
    def render(self):
        return Content("\n").join(LINES)


class Pair(App):
    AUTO_FOCUS = None
    CSS = """
    Ours, Theirs {
        width: 30; height: 9; padding: 1 2; border: round $foreground 25%;
        text-wrap: nowrap; text-overflow: clip;
        &:focus { border: heavy $primary; }
    }
    """

    def compose(self):
        yield from (Ours(), Theirs())


async def cells(pilot, kind, *, focus):
    pane = pilot.app.query_one(kind)
    pilot.app.screen.set_focus(pane if focus else None)
    await pilot.pause()
    return [
        (character, style.bgcolor, character != " " and (style.color, bool(style.bold)))
        for line in pane.render_lines(pane.outer_size.region)
        for text, style, _ in line
        for character in text
    ]


@pytest.mark.parametrize("no_color", ["", "1"])
async def test_a_pane_looks_the_same_through_focus_titles_themes_and_sizes(monkeypatch, no_color):
    monkeypatch.setenv("NO_COLOR", no_color) if no_color else monkeypatch.delenv("NO_COLOR", False)
    changes = [
        lambda pane: None,
        lambda pane: setattr(pane, "border_title", "Plan"),
        lambda pane: setattr(pane.app, "theme", "textual-light"),
        lambda pane: setattr(pane.styles, "width", 20),
    ]
    async with Pair().run_test(size=(40, 20)) as pilot:
        for change in changes:
            for pane in pilot.app.query("Ours, Theirs"):
                change(pane)
            for focus in (False, True):
                ours = await cells(pilot, Ours, focus=focus)
                assert ours == await cells(pilot, Theirs, focus=focus)


class OneRow(Canvas):
    def __init__(self, *spans):
        super().__init__()
        self._spans = spans

    def rows(self):
        return [Content.assemble(*self._spans)]


async def painted(*spans):
    app = App()
    async with app.run_test(size=(12, 1)) as pilot:
        await app.mount(pane := OneRow(*spans))
        await pilot.pause()
        return pane.render_lines(pane.outer_size.region)[0]


async def test_an_emoji_whose_width_terminals_dispute_is_drawn_plain_in_the_same_cells():
    line = await painted(("⚠\ufe0f|1\ufe0f\u20e3|🚀|", ""))
    assert line.text == "⚠ |1 |🚀|   "


async def test_added_and_removed_lines_keep_their_colours_among_256(monkeypatch):
    monkeypatch.setattr(constants, "COLOR_SYSTEM", "256")
    added, removed, _ = await painted(("+", ADDED), ("-", REMOVED))
    shown = [it.style.bgcolor.downgrade(ColorSystem.EIGHT_BIT).number for it in (added, removed)]
    assert shown == [22, 52]
