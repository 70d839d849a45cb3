import os
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ralph_tui.plans.model import MAX_BYTES, PlanError
from ralph_tui.plans.read import parse_plan, read_plan


def test_a_plan_with_no_tasks_keeps_its_text(tmp_path):
    (tmp_path / "PRD.md").write_text("Build a shop.")

    plan = read_plan(tmp_path / "PRD.md")

    assert (plan.tasks, plan.text) == ((), "Build a shop.")


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda path: None, "does not exist"),
        (lambda path: path.write_bytes(b"PK\3\4\0\0" + bytes(range(256))), "not a plain text"),
        (lambda path: path.write_bytes("计划\n- [ ] a".encode("utf-16-le")), "Save it as UTF-8"),
        (lambda path: path.write_bytes(b"a" * (MAX_BYTES + 1)), "too large"),
        (lambda path: path.symlink_to(path), "Cannot read"),
        (os.mkfifo, "not a regular file"),
    ],
)
def test_an_unreadable_plan_says_why(tmp_path, make, message):
    make(tmp_path / "plan.md")

    with pytest.raises(PlanError, match=message):
        read_plan(tmp_path / "plan.md")


def test_an_issue_folder_reads_the_same_from_disk_and_from_bytes(tmp_path):
    files = {
        "PRD.md": b"- [ ] no issue",
        "notes.txt": b"",
        "01-set-up.md": b"",
        "Done/01-set-up.md": b"- [ ] unticked",
        "2-cart.md": b"# The cart\n## Acceptance criteria\n- [x] Sums\n## Blocked by\n- #1",
        "10-pay.md": b"Blocked by `issues/2-cart.md` and #1",
        "drafts/11-later.md": b"",
    }
    for name, data in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(data)

    plan = read_plan(tmp_path)

    assert plan == parse_plan(tmp_path, files)
    assert [(t.key, t.title, t.done, t.file, t.depends_on, t.aside) for t in plan.tasks] == [
        ("01", "Set up", True, "Done/01-set-up.md", (), ""),
        ("2", "The cart", False, "2-cart.md", ("01",), ""),
        ("10", "Pay", False, "10-pay.md", ("2", "01"), ""),
    ]
    assert plan.tasks[1].criteria == ("Sums",)


PIECES = [
    *"\n\n\n []{}:,|>#*`\"'&\\\t\x1b\x85✅1a",
    *("- [ ] ", "- [x] ", "\n- [ ] a", "\n## ", "\n```", "json\n", "<!--", "-->", "\n---\n"),
    *("\n|a|b|\n|-|-|\n", "Status: ", "done", "tasks", "title: ", '"passes"', "true", "US-1 "),
    *("Acceptance criteria", "Blocked by ", "(optional)", "\\ud800", "<<: ", "!!", "Phase 1"),
]
CONTENTS = st.binary() | st.lists(st.sampled_from(PIECES), max_size=40).map("".join).map(str.encode)


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(CONTENTS)
def test_any_bytes_give_a_plan_or_a_plan_error(data):
    for name, entry in [("p.md", ""), ("p.json", ""), ("p.yaml", ""), ("issues", "1.md")]:
        try:
            plan = parse_plan(Path(name), {entry: data})
        except PlanError as error:
            assert name in error.cause
        else:
            assert len({task.key for task in plan.tasks}) == len(plan.tasks)
            assert all(task.title and not {"\n", "\x1b"} & set(task.title) for task in plan.tasks)
