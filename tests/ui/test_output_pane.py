import gc
import sys
import time

import pytest
from textual import events
from textual.app import App

from ralph_tui.agents.entries import Final, Output, Retry, Text, Tool, Usage
from ralph_tui.control.client import Activity
from ralph_tui.journal import events as ev
from ralph_tui.journal.fold import fold_all
from ralph_tui.journal.jsonl import encode
from ralph_tui.journal.store import RunFolder
from ralph_tui.ui.app import Dashboard
from ralph_tui.ui.panes.output import OutputPane
from ralph_tui.ui.state import View


class Host(App):
    """The pane alone, fed from real transcripts."""

    CSS_PATH = Dashboard.CSS_PATH
    CSS = "OutputPane { border: round $primary; }"

    def __init__(self, path):
        super().__init__()
        self.folder = RunFolder(path)
        self.pane = OutputPane()
        self.only = None
        self.state = fold_all([ev.RunStarted(run=1, root="/repo")])

    def compose(self):
        yield self.pane

    def record(self, *happened):
        self.state = fold_all(happened, self.state)
        self.update()

    def begin(self, number, title="Add purchase()"):
        self.record(ev.IterationStarted(number=number, task=ev.TaskRef("key", title)))

    def append(self, data):
        with self.folder.transcript(self.state.last_number).open("ab") as file:
            file.write(data)
        self.update()

    def write(self, *entries):
        self.append(b"".join(map(encode, entries)))

    def count(self, start, stop):
        self.write(*(Text(f"line {n}") for n in range(start, stop)))

    def update(self, *activities):
        view = View(folder=self.folder, run=self.state, activities=activities)
        self.pane.show(view, only=self.only)

    @property
    def rows(self):
        """Without the cursor's column, the scrollbar and the "now" line."""
        width, inside = self.pane.size.width, self.pane.outer_size.region.shrink(self.pane.gutter)
        lines = self.pane.render_lines(inside)[: inside.height - len(self.pane.pinned_rows())]
        return [line.crop(1, width - 1).text.rstrip() for line in lines]

    def painted(self):
        return [strip.text for strip in self.screen._compositor.render_strips()]


@pytest.fixture
def app(tmp_path):
    return Host(tmp_path)


async def test_an_empty_pane_names_the_next_key(app):
    async with app.run_test(size=(60, 12)):
        assert "Press space to start" in "".join(app.painted())


async def test_iterations_read_as_one_text(app):
    async with app.run_test(size=(50, 14)) as pilot:
        app.begin(7, "[/b] Stock")
        app.write(Text("Adding it."), Usage(cost_usd=0.3), Final("Adding it."))
        usage = Usage(cost_usd=0.31)
        app.record(
            ev.IterationEnded(number=7, verdict="done", why="Closed 1.", seconds=75, usage=usage),
            ev.AlertRaised(number=7, alert=ev.Alert("empty-tick", "warning", "No work.", "")),
        )
        app.begin(8)
        await pilot.pause()
        assert [" ".join(row.strip("│─ ").split()) for row in app.painted()[1:9]] == [
            "#7 [/b] Stock",
            "Adding it.",
            "",
            "✓ #7 done Closed 1. 1m15s · $0.31",
            "! empty-tick: No work.",
            "",
            "#8 Add purchase()",
            "Waiting for the agent's first output…",
        ]
        assert (app.pane.border_title, app.pane.border_subtitle) == ("Output · #8", "following")


async def test_scrolling_up_holds_still_and_counts_new_lines(app):
    async with app.run_test(size=(40, 12)) as pilot:
        app.begin(1)
        app.count(0, 100)
        assert app.rows[-1] == "line 99"
        await pilot.press("k", "up")
        held = app.rows
        assert held[-1] == "line 97"
        app.write(Text("one\ntwo"), Usage(), Text("three"))
        assert (app.rows, app.pane.border_subtitle) == (held, "3 new lines · G")
        app.count(100, 5000)
        assert (app.rows, app.pane.border_subtitle) == (held, "99+ new lines · G")
        await pilot.press("G")
        assert (app.rows[-1], app.pane.border_subtitle) == ("line 4999", "following")


async def test_keys_and_the_wheel_move_and_the_end_follows_again(app):
    async with app.run_test(size=(40, 13)) as pilot:
        app.begin(1)
        app.count(0, 30)
        await pilot.press("g", "k")
        assert "#1" in app.rows[0]
        assert app.pane.border_subtitle == "0% · G"
        assert "▐" in app.painted()[1]
        await pilot.press("pagedown", "j")
        assert app.rows[0] == "line 9"
        app.pane.post_message(events.MouseScrollUp(app.pane, 1, 1, 0, 0, 0, False, False, False))
        await pilot.pause()
        assert app.rows[0] == "line 6"
        await pilot.press("pagedown", "pagedown")
        assert app.pane.viewport.following


async def test_a_short_text_cannot_be_scrolled_away(app):
    async with app.run_test(size=(40, 12)) as pilot:
        app.begin(1)
        app.count(0, 3)
        await pilot.press("k", "pageup", "g")
        assert app.pane.viewport.following


async def test_a_resize_keeps_the_place(app):
    async with app.run_test(size=(80, 12)) as pilot:
        app.begin(1)
        app.write(*(Text(f"entry {n} " + "漢字 word " * 6) for n in range(50)))
        await pilot.press("pageup")
        first = app.rows[0].split()[:2]
        for size in ((30, 8), (5, 3), (120, 12)):
            await pilot.resize_terminal(*size)
            await pilot.pause()
        assert app.rows[0].split()[:2] == first


async def test_what_is_going_on_is_pinned_at_the_tail_and_ages(app):
    async with app.run_test(size=(50, 12)) as pilot:
        app.begin(1)
        app.count(0, 30)
        call = Tool("1", "Bash", "make", "running", started=time.time() - 65)
        retry = Retry("overloaded", 2, 10, 4)
        app.update(Activity(1, open_calls=(call,), partial="half a sen", retry=retry))
        last, partial, running, retrying = app.rows[-4:]
        assert (last, partial) == ("line 29", "half a sen")
        assert running.split()[1:3] == ["Bash", "make"]
        assert running.split()[3].startswith("1m")
        assert retrying == "↻ Retrying in 4s (2 of 10): overloaded"
        while app.rows[-2] == running:
            await pilot.pause(0.05)
            app.pane.redraw()
        app.update()
        assert app.rows[-1] == "line 29"


async def test_a_retry_that_is_also_the_last_entry_shows_once(app):
    async with app.run_test(size=(50, 12)):
        app.begin(1)
        app.write(Retry("overloaded"))
        app.update(Activity(1, retry=Retry("overloaded")))
        assert app.rows[1:3] == ["↻ Retrying: overloaded", ""]


async def test_torn_and_unknown_lines_are_passed_over(app):
    async with app.run_test(size=(40, 12)):
        app.begin(1)
        whole = encode(Text("second"))
        app.append(encode(Text("first")) + b'{"type":"new"}\n\xff\n\n' + whole[:9])
        assert app.rows[1:3] == ["first", ""]
        app.append(whole[9:])
        assert app.rows[1:3] == ["first", "second"]


async def test_a_transcript_that_is_deleted_does_no_harm(app):
    async with app.run_test(size=(40, 12)) as pilot:
        app.begin(1)
        app.count(0, 500)
        await pilot.press("pageup")
        app.folder.transcript(1).unlink()
        await pilot.press("pageup", "pageup", "j")
        app.update()
        await pilot.press("k", "G")
        assert "#1" in app.rows[0]


async def test_only_the_ends_of_a_vast_transcript_are_read(app):
    # A terabyte of hole: a pane that read it through would never finish.
    with app.folder.transcript(1).open("wb") as file:
        file.write(encode(Text("early")) * 50)
        file.seek(2**40)
        file.write(b"\n" + encode(Text("late")) * 50)
    async with app.run_test(size=(40, 12)) as pilot:
        app.begin(1)
        assert app.rows[-1] == "late"
        await pilot.press("g")
        assert app.rows[1] == "early"


async def test_memory_does_not_grow_with_output(app):
    async with app.run_test(size=(80, 40)):
        app.begin(1)
        used = []
        for lap in range(2):
            for start in range(lap * 6000, (lap + 1) * 6000, 30):
                app.count(start, start + 30)
            gc.collect()
            used.append(sys.getallocatedblocks())
        assert used[1] - used[0] < 3000  # well under one object for each new line


async def test_colours_follow_the_theme_and_the_program(app):
    def colour_of(word):
        strips = app.screen._compositor.render_strips()
        return next(part.style.color for strip in strips for part in strip if word in part.text)

    async with app.run_test(size=(40, 12)) as pilot:
        app.begin(1)
        app.write(Text("prose"), Output("\x1b[38;2;1;2;3mtinted"))
        await pilot.pause()
        dark = colour_of("prose").triplet
        app.theme = "textual-light"
        await pilot.pause()
        assert sum(colour_of("prose").triplet) < sum(dark) / 2
        assert colour_of("tinted").triplet == (1, 2, 3)
