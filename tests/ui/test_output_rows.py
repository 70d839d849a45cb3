import re
from itertools import islice

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rich.cells import cell_len
from textual.content import Content

from ralph_tui.agents import entries as en
from ralph_tui.agents.runners import with_results
from ralph_tui.journal import events as ev
from ralph_tui.journal.fold import fold_all
from ralph_tui.journal.jsonl import encode
from ralph_tui.journal.store import RunFolder
from ralph_tui.ui.rows import window
from ralph_tui.ui.viewer.entry_rows import entry_parts, entry_rows
from ralph_tui.ui.viewer.transcript import Transcript
from ralph_tui.ui.viewer.viewport import Position, TextLayout

quick = settings(derandomize=True, deadline=None, max_examples=80, database=None)
words = st.lists(st.sampled_from([*"ab 漢🙂\t\n`*-", "e\u0301", "word ", "x" * 30])).map("".join)


def shown(entry, width=40):
    return [row.plain.rstrip() for row in entry_rows(entry, TextLayout(width, root="/repo"))]


def without_marks(text):
    return re.sub(r"[\s*`•▏─-]", "", text)


def test_a_call_is_one_line_with_its_figure_on_the_right():
    edit = en.Tool("1", "Edit", "/repo/src/a.py", "ok", "edit", diff="-a\n+b\n+c\n d")
    assert shown(edit, 30) == [
        "✓ Edit   src/a.py        +2 -1",
        "  ┃ -a",
        "  ┃ +b",
        "  ┃ +c",
        "  ┃  d",
    ]
    slow = en.Tool("2", "Bash", "make\n" + "all " * 20, "ok", seconds=14, output="noise")
    assert shown(slow, 30) == ["✓ Bash   make all all all… 14s"]


def test_only_paths_inside_the_root_are_shortened():
    call = en.Tool("1", "Bash", "cp /old/repo/a /repo/b /repo/", "ok")
    assert shown(call) == ["✓ Bash   cp /old/repo/a b /repo/"]


def test_a_failure_that_names_no_error_shows_the_end_of_its_output():
    output = "".join(f"line {n}\n\n-----\n" for n in range(8))
    assert shown(en.Tool("1", "Bash", "make", "failed", output=output)) == [
        "✗ Bash   make",
        *(f"  ┃ line {n}" for n in range(3, 8)),
    ]


def test_a_failure_shows_its_error_and_not_the_boilerplate_after_it():
    output = "Exit code 1\nTypeError: x is null\n    at f (a.js:1)\n" + "npm error path /\n" * 9
    assert shown(en.Tool("1", "Bash", "npm test", "failed", output=output))[1:] == [
        "  ┃ TypeError: x is null"
    ]
    ignored = "These paths are ignored:\nout\n" + "hint: Use -f\n" * 5
    assert shown(en.Tool("1", "Bash", "git add", "failed", output=ignored))[1:] == [
        "  ┃ These paths are ignored:",
        "  ┃ out",
    ]


@pytest.mark.parametrize(
    ("output", "errors"),
    [
        ("[FAIL] Not met:\n  - no tests ran\nBye", ["[FAIL] Not met:", "- no tests ran"]),
        ("    expected_bits: list[str],\nE   assert 1 == 2", ["E assert 1 == 2"]),
        ("ImportError while importing test module 'a'.\nE   No x", ["E No x"]),
    ],
)
def test_an_excerpt_has_the_reason_and_no_source(output, errors):
    rows = shown(en.Tool("1", "Bash", "make", "failed", output=output))
    assert [row.removeprefix("  ┃ ") for row in rows[1:]] == errors


def test_a_linter_that_was_cut_off_before_its_summary_still_fails():
    output = "src/a.ts\n  40:7  error    'x' is unused  no-unused-vars\n  41:1  warning  Long"
    call = en.Tool("1", "Bash", "npx eslint src | head", "ok", "shell", output=output)
    assert shown(with_results(call))[0] == "✗ Bash   npx eslint src | head   1 error"


def test_a_search_that_finds_nothing_is_no_failure():
    search = en.Tool("1", "Shell", 'rg "a|b" src', "failed", "shell")
    assert shown(search, 32) == ['↻ Shell  rg "a|b" src   no match']
    assert shown(en.Tool("1", "Shell", "rg a && false", "failed", "shell"))[0].startswith("✗")


def test_an_edit_of_several_files_keeps_their_names():
    paths = ", ".join(f"packages/storefront/src/{name}.py" for name in ("cart", "till", "tax"))
    assert shown(en.Tool("1", "Edit", paths, "ok", "edit")) == ["✓ Edit   cart.py, till.py, tax.py"]


def test_a_routine_retry_is_one_quiet_row():
    call = en.Tool("1", "Edit", "a.py", "failed", "edit", output="File has not been read yet.")
    assert shown(call, 44) == ["↻ Edit   a.py     file has not been read yet"]


def test_a_long_path_keeps_its_name_and_a_long_command_gives_way_to_its_description():
    read = en.Tool("1", "Read", "/repo/packages/storefront/src/components/Cart.tsx", "ok", "read")
    assert shown(read, 36) == ["✓ Read   packages/storefro…/Cart.tsx"]
    command = en.Tool("1", "Bash", "make " * 8, "ok", "shell", description="Build it")
    assert shown(command) == ["✓ Bash   Build it"]
    assert "make make" in shown(command, 80)[0]


def test_a_subagent_ends_with_the_first_line_of_its_report():
    call = en.Tool("1", "Agent", "Look", "ok", "agent", output="---\n## **Two** bugs\nMore")
    assert shown(call) == ["✓ Agent  Look", "  ┃ Two bugs"]


def test_todos_subagents_and_failures():
    items = (en.TodoItem("Read", "completed"), en.TodoItem("Write", "in_progress"))
    assert shown(en.Todos(items), 16) == ["≡ To do      1/2", "  ✓ Read", "  ▶ Write"]
    assert shown(en.Text("one two three", parent="t"), 12) == ["  │ one two", "  │ three"]
    assert shown(en.Failure("auth", "Bad key\nLog in")) == ["✗ Bad key", "  Log in"]


def test_list_items_hang_and_tabs_count_cells():
    assert shown(en.Text("- one two three four"), 16) == ["• one two three", "  four"]
    assert shown(en.Output("漢\tx\r\n10%\r100%\r\n")) == ["漢  x", "100%"]


NASTY = "[/b]a\x1b]52;c;eA==\x07\x1b[2J\x1b[31mb\x1b[0m\x08\u202e"


@pytest.mark.parametrize(
    "entry",
    [
        en.Text(NASTY),
        en.Thinking(NASTY),
        en.Output(NASTY),
        en.Retry(NASTY),
        en.Failure("other", NASTY),
        en.Todos((en.TodoItem(NASTY, "pending"),)),
        en.Tool("1", NASTY, NASTY, "failed", output=NASTY),
    ],
)
def test_agent_text_stays_text(entry):
    text = "".join(shown(entry))
    assert "[/b]ab" in text
    assert text.isprintable()


def test_a_long_entry_is_laid_out_in_parts_that_keep_its_colour():
    parts = entry_parts(en.Output("\x1b[31m" + "a red line\n" * 2000), TextLayout())
    laid_out = [part.rows() for part in parts]
    assert max(map(len, laid_out)) < 500
    assert laid_out[0][0].spans
    assert all(row.is_same(laid_out[0][0]) for rows in laid_out for row in rows)
    assert sum(map(len, laid_out)) == 2000


def test_a_vast_line_loses_nothing():
    text = "START" + "x" * 50_000 + "END"
    assert "".join(shown(en.Output(text), 100)) == text


def test_only_the_asterisks_of_bold_are_dropped():
    assert shown(en.Text("a **big** `**one**`")) == ["a big **one**"]
    for code in ("f(**a, **b)", "2**3**4", "src/**/a/**", "__init__.py"):
        assert shown(en.Text(code)) == [code]


@quick
@given(words, st.integers(4, 50), st.sampled_from([en.Text, en.Thinking, en.Output]))
def test_wrapping_fits_and_loses_nothing(text, width, kind):
    rows = shown(kind(text), width)
    assert max(map(cell_len, rows)) <= width
    assert without_marks("".join(rows)) == without_marks(text)


@quick
@given(words, words, st.integers(8, 50))
def test_a_call_always_fits(name, summary, width):
    rows = shown(en.Tool("1", name, summary, "failed", output=summary, seconds=3), width)
    assert max(map(cell_len, rows)) <= width


@quick
@given(st.lists(st.lists(words.map(en.Text) | st.just(en.Usage()), max_size=5), max_size=3))
def test_walking_either_way_from_anywhere_gives_the_same_rows(tmp_path_factory, transcripts):
    folder, happened = RunFolder(tmp_path_factory.mktemp("run")), [ev.RunStarted(run=1)]
    for number, entries in enumerate(transcripts):
        folder.transcript(number).write_bytes(b"".join(map(encode, entries)))
        happened += [ev.IterationStarted(number=number)]
        happened += [ev.IterationEnded(number=number, verdict="idle")] * (number != 1)
    transcript = Transcript(folder)
    transcript.update(fold_all(happened), ())
    lines = list(transcript.backwards())[::-1]
    assert list(transcript.forwards(Position())) == lines
    for index, line in enumerate(lines):
        assert list(islice(transcript.forwards(line.at), 3)) == lines[index : index + 3]
        assert list(islice(transcript.backwards(line.at), 3)) == lines[:index][::-1][:3]


@quick
@given(st.lists(st.text("ab漢🙂", max_size=6)), st.integers(0, 20), st.integers(0, 20))
def test_a_window_on_a_row_is_exactly_as_wide_as_asked(texts, column, width):
    assert cell_len(window(Content.assemble(*texts), column, width).plain) == width


def test_a_window_keeps_styles_and_blanks_the_halves_of_wide_characters():
    row = Content.assemble(("a漢b", "bold"), ("c字d", "italic"))
    assert window(row, 2, 4).is_same(Content.assemble(" ", ("b", "bold"), ("c ", "italic")))
