import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ralph_tui.git.diff import list_tree, read_blob, write_blob
from ralph_tui.git.repo import Repo
from ralph_tui.git.text_merge import apply_edit, merge3
from tests.support.stage import GitRepo

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=100)

LENIENT = {
    "neighbouring ticks": ("[x] a\n[ ] b\n", "[x] a\n[x] b\n", "[ ] a\n[ ] b\n", "[ ] a\n[x] b\n"),
    "later notes": ("0\n1\n", "0\n1\n2\n", "0\n", "0\n2\n"),
    "separators": ("a\n--\nb\n--\n", "a\n--\nb\n--\nc\n--\n", "a\n--\n", "a\n--\nc\n--\n"),
    "both append": ("0\n", "0\n1\n", "0\n2\n", "0\n1\n2\n"),
    "no final newline": ("0\n1", "0\n1\n2", "0", "0\n2"),
    "reworded": ("[x] old one\n", "[x] new one\n", "[ ] old one\n", "[ ] new one\n"),
    "tick with a note": (
        "- [x] one\n- [ ] two\n",
        "- [x] one\n- [x] two\n  see x\n",
        "- [ ] one\n- [ ] two\n",
        "- [ ] one\n- [x] two\n  see x\n",
    ),
    "last JSON item": (
        '[\n"a",\n"b"\n]\n',
        '[\n"a",\n"b"\n,"c"\n]\n',
        '[\n"a"\n]\n',
        '[\n"a"\n,"c"\n]\n',
    ),
}


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize("case", LENIENT)
def test_bookkeeping_merges_where_code_would_conflict(case, ending):
    *sides, expected = (text.replace("\n", ending).encode() for text in LENIENT[case])
    assert merge3(*sides, lenient=True) == expected
    assert merge3(*sides) is None


@pytest.mark.parametrize("lenient", [False, True])
def test_real_conflicts(lenient):
    assert merge3(b"a = 1\n", b"a = 2\n", b"a = 3\n", lenient=lenient) is None
    assert merge3(b"x\na = 1\n", b"x\na = 2\n", b"x\n", lenient=lenient) is None
    assert merge3(b"\0\n1\n2\n3", b"\0\n1\n2\n4", b"\0\0\n1\n2\n3", lenient=lenient) is None


def stories(done, count, indent):
    rows = [{"id": n, "steps": ["run"], "passes": n in done} for n in range(count)]
    return json.dumps(rows, indent=indent).encode()


@seeded
@given(st.lists(st.integers(0, 3), min_size=1, max_size=12), st.sampled_from([None, 2]))
def test_only_the_undone_flips_go_back(closed_by, indent):
    def plan(*iterations):
        done = {n for n, by in enumerate(closed_by) if by in iterations}
        return stories(done, len(closed_by), indent)

    assert merge3(plan(1, 2), plan(1, 2, 3), plan(1), lenient=True) == plan(1, 3)


def test_a_big_plan():
    base, ours, theirs, expected = (
        stories(done, 5000, 2) for done in ({7, 4000}, {7, 8, 4000, 4999}, set(), {8, 4999})
    )
    assert merge3(base, ours, theirs, lenient=True) == expected


@seeded
@given(*[st.lists(st.sampled_from([b"a\n", b"b\n", b"c\r\n", b"\n"])).map(b"".join)] * 4)
def test_changes_far_apart_are_both_kept(top, new_top, bottom, new_bottom):
    middle = b"".join(b"line %d\n" % n for n in range(20))
    sides = top + middle + bottom, new_top + middle + bottom, top + middle + new_bottom
    assert merge3(*sides) == new_top + middle + new_bottom


@pytest.mark.parametrize(
    ("held", "old", "new", "expected"),
    [
        (b"[ ] a\n[ ] b\n", b"[x] a\n[ ] b\n", b"[x] a\n[-] b\n", b"[ ] a\n[-] b\n"),
        (b"[ ] a\n[ ] b\n", b"[x] a\n[x] b\n", b"[x] a\n[-] b\n", b"[ ] a\n[-] b\n"),
        (None, None, b"sign\n", b"sign\n"),
        (None, b"agent\n", b"agent\nsign\n", b"sign\n"),
    ],
)
def test_an_edit_is_carried_into_an_earlier_tree(tmp_path, home, held, old, new, expected):
    stage = GitRepo(tmp_path / "edited")
    stage.commit({"other": "x", **({"docs/plan.md": held} if held else {})})
    repo = Repo.open(stage.path)
    blobs = [write_blob(repo, content) if content else "" for content in (old, new)]
    files = list_tree(repo, apply_edit(repo, "HEAD", "docs/plan.md", *blobs))
    assert read_blob(repo, files["docs/plan.md"].sha) == expected
    assert set(files) == {"other", "docs/plan.md"}
