import os
import sys

import pytest

from ralph_tui.git.diff import PATCH_CUT, changed_files, patch
from ralph_tui.git.patch import parse_patch, path_in_patch

NAMES = [
    'a"b.py',
    "a\tb.py",
    "a\nb.py",
    "a\\b.py",
    "naïve 日本.py",
    'é "b".py',
    "a b/c d.py",
    "a/b",
]


@pytest.mark.parametrize("name", NAMES)
def test_a_name_is_read_as_the_file_has_it(work, name):
    empty = work.commit({})
    added = work.commit({name: "one\n"})
    work.git("mv", name, "moved")
    moved = work.commit({})

    [new] = parse_patch(patch(work.repo, empty, added))
    [gone] = parse_patch(patch(work.repo, added, empty))
    [there] = parse_patch(patch(work.repo, added, moved, moves=True))
    [back] = parse_patch(patch(work.repo, moved, added, moves=True))

    assert (new.path, new.hunks[0].path, gone.path, new.renamed_from) == (name, name, name, None)
    assert (there.renamed_from, there.path) == (back.path, back.renamed_from) == (name, "moved")


@pytest.mark.skipif(sys.platform == "darwin", reason="macOS has only UTF-8 names")
def test_a_name_that_is_not_utf8_can_be_matched_to_its_change(work):
    old, new = work.commit({}), work.commit({os.fsdecode(b'caf\xe9"'): "one\n"})

    [file], [change] = parse_patch(patch(work.repo, old, new)), changed_files(work.repo, old, new)

    assert file.path == path_in_patch(change.path)


def test_lines_have_their_numbers_even_if_they_look_like_a_header(work):
    old = work.commit({"a": "def f():\n  1\n  2\n-- a/x\n  3\n"})
    new = work.commit({"a": "def f():\n  1\n  2\n++ b/x\n@@ -1 +1 @@\n  3\ndiff --git a b"})

    [file] = parse_patch(patch(work.repo, old, new, context=1))

    [hunk] = file.hunks
    assert (hunk.heading, hunk.old_start, hunk.new_start) == ("def f():", 3, 3)
    assert [(line.sign, line.text, line.old_number, line.new_number) for line in hunk.lines] == [
        (" ", "  2", 3, 3),
        ("-", "-- a/x", 4, 4),
        ("+", "++ b/x", 5, 4),
        ("+", "@@ -1 +1 @@", 5, 5),
        (" ", "  3", 5, 6),
        ("+", "diff --git a b", 6, 7),
    ]
    assert [line.new_number for line in hunk.lines if line.no_newline] == [7]


def test_a_patch_may_be_cut_after_any_line(work):
    old = work.commit({'a"': "same\n" * 9, "b": "one\n"})
    work.git("mv", 'a"', "c")
    new = work.commit({"b": "two", "binary": "\0"})
    whole = patch(work.repo, old, new, moves=True)
    lines = whole.splitlines(keepends=True)

    assert [(file.path, len(file.hunks), file.cut) for file in parse_patch(whole)] == [
        ("b", 1, False),
        ("binary", 0, False),
        ("c", 0, False),
    ]
    for kept in range(1, len(lines)):
        assert parse_patch("".join(lines[:kept]) + PATCH_CUT)[-1].cut
