"""Opening calls, searching, the raw view, copying and the mouse."""

from threading import Event

import pytest
from textual import events

from ralph_tui.agents.entries import Output, Text, Thinking, Tool
from ralph_tui.journal import events as ev
from ralph_tui.journal.jsonl import encode
from ralph_tui.ui.viewer.search import Query, Search
from ralph_tui.ui.viewer.transcript import SEARCH_CHUNK_BYTES, TranscriptFinder
from ralph_tui.ui.viewer.viewport import Position, TextLayout
from tests.ui.test_output_pane import Host

READ = Tool("1", "Read", "a.py", "ok", output="stock = 3")
BASH = Tool("2", "Bash", "make", "ok", input="make all", output="built")


@pytest.fixture
def app(tmp_path):
    return Host(tmp_path)


def seen(app):
    return "\n".join(app.rows)


async def searched(pilot, *keys):
    await pilot.press(*keys)
    await pilot.app.workers.wait_for_complete()
    await pilot.pause()
    return "\n".join(pilot.app.painted())


async def test_calls_open_by_key_by_click_and_all_at_once(app):
    async with app.run_test(size=(50, 14)) as pilot:
        app.begin(1)
        app.write(READ, Text("between"), BASH)
        await pilot.press("k", "k", "enter")
        assert app.rows[2:4] == ["  ┃ stock = 3", "between"]
        assert "▌✓ Read" in app.painted()[2]
        await pilot.press("enter", "j", "y")
        assert app.clipboard == "make all\nbuilt"
        await pilot.click(offset=(6, 4))
        assert app.rows[4:6] == ["  ┃ make all", "  ┃ built"]
        await pilot.press("o")
        assert seen(app).count("┃") == 3
        await pilot.press("o", "j")
        assert "┃" not in seen(app)
        assert app.pane.viewport.following


async def test_closing_a_long_call_from_its_middle_returns_to_its_line(app):
    async with app.run_test(size=(50, 14)) as pilot:
        app.begin(1)
        app.write(Tool("1", "Bash", "make", "ok", output=("word " * 400 + "\n") * 20))
        await pilot.press("k", "enter", *["pagedown"] * 12, "enter")
        assert "✓ Bash   make" in app.rows[:2]


async def test_thinking_hides_and_long_lines_scroll_sideways(app):
    async with app.run_test(size=(40, 12)) as pilot:
        app.begin(1)
        app.write(Thinking("hmm"), Output("START" + "." * 50 + "END"))
        await pilot.press("T")
        assert "hmm" in seen(app)
        await pilot.press("T", "W")
        assert "hmm" not in seen(app)
        assert "END" not in "".join(app.painted())
        await pilot.press(*"llll")
        assert "END" in app.painted()[2]


async def test_search_opens_calls_keeps_to_its_scope_and_goes_round(app):
    async with app.run_test(size=(70, 12)) as pilot:
        app.begin(1)
        app.write(Text("Stock of old"))
        app.count(0, 50)
        app.record(ev.IterationEnded(number=1, verdict="idle"))
        app.begin(2)
        app.write(READ)
        app.count(0, 50)
        assert "┃ stock = 3" in await searched(pilot, "/", *"stock", "enter")
        assert "no match" in await searched(pilot, "G", "/", *"Stock", "enter")
        assert "Stock of old" in await searched(pilot, "/", *"stock", "tab", "enter")
        assert "stock = 3" in await searched(pilot, "]")
        assert "Stock of old" in await searched(pilot, "[")
        assert "wrapped round" in await searched(pilot, "[")
        assert "/stock" in await searched(pilot)
        assert app.pane.clear_search_and_selection()
        assert "/stock" not in await searched(pilot)


async def test_a_burst_of_keys_acts_in_order(app):
    async with app.run_test(size=(50, 14)) as pilot:
        app.begin(1)
        app.write(READ, BASH)
        for key in ("k", "k", "enter", "slash", "o", "k"):
            app.post_message(events.Key(key, key if len(key) == 1 else None))
        await pilot.press("r")
        assert app.rows[2] == "  ┃ stock = 3"
        assert "/okr " in app.painted()[-2]


@pytest.mark.parametrize("by", [1, -1])
@pytest.mark.parametrize("text", ['say "hi"', "c:\\dir", "école", "[/b].*", "漢字"])
def test_a_match_is_found_across_a_chunk_and_a_wrap(tmp_path, text, by):
    path = tmp_path / "1.jsonl"
    padding = SEARCH_CHUNK_BYTES - 2 - encode(Text("@")).index(b"@")
    path.write_bytes(encode(Text("\u0020" * padding + text.upper())) + encode(Text("other")))

    def find(words):
        finder = TranscriptFinder({0: path}, TextLayout(width=5), raw=False)
        return finder(Search(Query(words), Position(), by, Event()))

    assert find(text).at.offset == 0
    assert find("type") is None  # a key of the file's format


async def test_the_raw_view_is_safe_and_returns_to_the_same_row(app):
    lines = [f'{{"n":{n:03}}}\x1b[2J\n' for n in range(200)]
    app.folder.stdout(1).write_text("".join(lines))
    app.folder.stderr(1).write_text("\x1b]0;title\x07oops\n")
    async with app.run_test(size=(60, 13)) as pilot:
        app.begin(1)
        app.count(100, 300)
        await pilot.press("g", *["pagedown"] * 5)
        before = app.rows
        await pilot.press("r")
        assert app.rows[0] in ('{"n":043}', '{"n":044}')
        await pilot.press("r")
        assert app.rows == before
        with app.folder.stdout(1).open("a") as file:
            file.write("x" * 99_999 + "\nunfinished")
        await pilot.press("G", "r")
        assert "97,000 more bytes" in " ".join(app.rows)
        assert (app.rows[-3], app.rows[-1]) == ("unfinished", "oops")


async def test_dragging_selects_text_or_moves_the_scrollbar(app):
    async with app.run_test(size=(40, 14)) as pilot:
        app.begin(1)
        app.count(1000, 2000)
        await pilot.mouse_down(offset=(38, 6))
        assert app.rows[0] == "line 1500"
        await pilot.hover(offset=(20, 3))
        await pilot.mouse_up(offset=(20, 3))
        assert app.rows[0] == "line 1200"
        await pilot.mouse_down(offset=(7, 1))
        await pilot.hover(offset=(5, 2))
        await pilot.mouse_up(offset=(5, 2))
        await pilot.press("y")
        assert app.clipboard == "1200\nline"


async def test_one_iteration_alone_opens_at_its_top(app):
    async with app.run_test(size=(40, 12)) as pilot:
        for number in (1, 2, 3):
            app.begin(number)
            app.count(number * 100, number * 100 + 30)
            app.record(ev.IterationEnded(number=number, verdict="idle"))
        app.only = 2
        app.update()
        assert app.rows[1] == "line 200"
        await pilot.press("G")
        assert "#2 idle" in app.rows[-1]


async def test_in_the_search_box_x_is_a_letter_and_ctrl_c_aborts(repo, agent, dashboard):
    repo.commit({"PRD.md": "- [ ] Add purchase()\n"})
    agent.turn(waits=True)
    async with dashboard() as user:
        await user.sees("Add purchase()")
        await user.press("space")
        await user.sees("RUNNING", "Output · #1")
        await user.press("/", *"xq /")
        await user.sees("/xq /", "RUNNING")
        await user.press("ctrl+c")
        await user.sees("ABORTED")


async def test_colour_codes_hide_no_match_and_never_show(app):
    async with app.run_test(size=(70, 12)) as pilot:
        app.begin(1)
        app.write(Output("\x1b[31mFAILED\x1b[0m tests/a.py"))
        app.count(0, 50)
        app.write(Output("x" * 3997 + "\x1b[31mred"))
        assert app.rows[-1] == "red"
        assert "FAILED tests/a.py" in await searched(pilot, "/", *"failed tests", "enter")
