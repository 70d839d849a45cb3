"""A reading that is spared a parse must equal one that is not."""

from pathlib import Path

from hypothesis import example, given, settings
from hypothesis import strategies as st

from ralph_tui.plans.markdown import markdown_tasks, with_ticks
from ralph_tui.plans.model import Plan, with_keys
from ralph_tui.plans.read import parse_plan

PATH = Path("PRD.md")
LARGE = "".join(f"- [ ] Build part {number} of the shop\n" for number in range(500))
LINES = (
    *("- [?] Add cart", "  - [?] Add tax", "1. [?] T1 Pay (depends on T2)", "    * [?] **Ship**"),
    *("- [?] Done", "- [?] todo", "- [?] = fixed", "- [?] Means it is done", "- [?] Gift (SKIP)"),
    *("- [?] Wrap (SKIPPED by the user)", "- [?] a | b", "--|--", "## [?] US-1 Log in", "- [?] *"),
    *("## US-2 Log out", "Acceptance criteria:", "Legend:", "## Tasks", "## Optional", "```"),
    *("", "  and is done", "<!--", "-->", "---", "> - [?] Quoted", "- [?] status: done"),
)


def parsed(text):
    return Plan(PATH, "markdown", with_keys(markdown_tasks(PATH, text)), text)


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(st.lists(st.tuples(st.sampled_from(LINES), st.sampled_from(["  ", "  ", "xx", " x", "X "]))))
@example([("- [?] Done", " x"), ("- [?] todo", "  ")])
@example([("Legend:", "  "), ("- [?] Means it is done", " x"), ("- [?] todo", "  ")])
@example([("## US-2 Log out", "  "), ("Acceptance criteria:", "  "), ("- [?] Add cart", " x")])
def test_following_ticks_gives_what_a_parse_gives(lines):
    old, new = ("\n".join(line.replace("?", marks[at]) for line, marks in lines) for at in (0, 1))
    assert with_ticks(parsed(old), new) in (None, parsed(new))


def test_a_tick_in_a_large_plan_leaves_the_other_tasks_unparsed():
    text = f"{LARGE}\nNo other test has left a plan of this size in the cache.\n"
    before = parse_plan(PATH, {"": text.encode()})
    ticked = text.replace("[ ]", "[x]", 1)
    after = parse_plan(PATH, {"": ticked.encode()})
    assert after == parsed(ticked)
    assert after.tasks[1] is before.tasks[1]


def test_an_edit_of_the_same_length_is_seen():
    parse_plan(PATH, {"": LARGE.encode()})
    edited = LARGE.replace("shop", "cart", 1)
    assert parse_plan(PATH, {"": edited.encode()}) == parsed(edited)


def test_the_same_text_elsewhere_keeps_its_own_path():
    here, there = (parse_plan(path, {"": LARGE.encode()}) for path in (PATH, Path("lane/PRD.md")))
    assert (there.path, there.tasks is here.tasks) == (Path("lane/PRD.md"), True)


def test_an_issue_is_read_afresh_when_it_is_edited_or_moved():
    def states(files):
        return [(task.title, task.done) for task in parse_plan(Path("issues"), files).tasks]

    assert states({"1.md": b"# Cart", "2.md": b"# Tax"}) == [("Cart", False), ("Tax", False)]
    assert states({"done/1.md": b"# Cart", "2.md": b"# VAT"}) == [("Cart", True), ("VAT", False)]
