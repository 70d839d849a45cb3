import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rich.cells import cell_len

from ralph_tui.agents.entries import Text
from ralph_tui.ui.markdown_rows import markdown_rows
from ralph_tui.ui.viewer.entry_rows import entry_rows
from ralph_tui.ui.viewer.viewport import TextLayout

TABLE = "| Check | Time |\n|---|--:|\n| 在庫 | 5 |\n| **unit** tests | 120 |"
PIECES = ["# ", "- ", "1. ", "> ", "```", "|", "|---|", "\n", "\n\n", "**", "[/b]", "](", "漢 "]


def shown(text, width=40):
    return [row.plain.rstrip() for row in markdown_rows(text, width)]


def test_headings_lists_and_links():
    text = "## Done\n\n1. One\n   - inner\n2. See [the guide](https://example.com)"
    assert shown(text) == [
        "Done",
        "",
        "1. One",
        "   • inner",
        "2. See the guide https://example.com",
    ]


def test_a_table_is_aligned_by_cells():
    assert shown(TABLE) == [
        "Check      │ Time",
        "───────────┼─────",
        "在庫       │    5",
        "unit tests │  120",
    ]


def test_a_table_that_cannot_fit_becomes_a_list():
    assert shown(TABLE, 14)[:2] == ["• Check: 在庫", "  Time: 5"]


def test_code_is_highlighted_and_not_read_as_markdown():
    comment, code = markdown_rows("```python\n# **note**\ndef f(): return 1\n```", 40)
    assert comment.plain == "▏ # **note**"
    assert len({str(span.style) for span in code.spans}) > 2


def test_a_code_block_stays_code_across_the_parts_of_a_long_message():
    rows = entry_rows(Text("```\n" + "# a comment\n" * 1000 + "```"), TextLayout(40))
    assert [row.plain for row in rows] == ["▏ # a comment"] * 1000


@pytest.mark.parametrize("form", ["# {}", "- {}", "```\n{}\n```", "| a |\n|---|\n| {} |", "*x* {}"])
def test_markup_html_and_escapes_stay_text(form):
    text = "".join(shown(form.format("[red]<b>a</b>&#27;[2J\x1b]0;t\x07"), 60))
    assert "[red]<b>a</b>" in text
    assert text.isprintable()


@settings(derandomize=True, deadline=None, max_examples=150, database=None)
@given(st.lists(st.sampled_from([*PIECES, "word " * 5])).map("".join), st.integers(14, 60))
def test_any_markdown_fits(text, width):
    assert all(cell_len(row) <= width for row in shown(text, width))
