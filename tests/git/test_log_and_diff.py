import os
import sys

import msgspec
import pytest

from ralph_tui.git.diff import MAX_PATCH_BYTES, PATCH_CUT, changed_files, patch, read_files
from ralph_tui.git.log import new_commits, recent_commits
from ralph_tui.git.repo import GitError, os_name
from ralph_tui.git.snapshot import Snapshotter


def test_recent_commits(work):
    assert recent_commits(work.repo, 5) == []
    work.commit({"a": "1\n2\n"}, "9 insertions(+)")
    work.commit({"a": "1\n3\n4\n"}, "second\n\nbody")
    work.git("commit", "--allow-empty", "--allow-empty-message", "-m", "")
    found = [(c.subject, c.added, c.removed) for c in recent_commits(work.repo, 5)]
    assert found == [("", 0, 0), ("second", 2, 1), ("9 insertions(+)", 2, 0)]
    (only,) = recent_commits(work.repo, 1, "HEAD~", stats=False)
    assert (only.sha, only.added) == (work.git("rev-parse", "HEAD~"), 0)
    with pytest.raises(GitError):
        recent_commits(work.repo, 1, "--all")


@pytest.mark.parametrize(
    ("steps", "made"),
    [
        ("status", ""),
        ("+a; +b", "a b"),
        ("commit --allow-empty --amend -m a", "a"),
        ("switch -c new; +a; +b", "a b"),
        ("+a; switch -c new; +b", "a b"),
        ("+a; switch -c new", "a"),
        ("switch old", ""),
        ("switch old; +a", "a"),
        ("switch --detach old", ""),
        ("switch -c new old; +a", "a"),
        ("switch -c new; +a; switch main; merge new", "a"),
        ("reset --hard HEAD~", ""),
        ("switch --orphan new", ""),
    ],
)
def test_new_commits_are_those_the_iteration_made(work, steps, made):
    work.commit({}, "root")
    work.git("switch", "-c", "old")
    work.commit({}, "older")
    work.git("switch", "main")
    work.commit({}, "base")
    snapshots = Snapshotter(work.repo, [])
    before = snapshots.take()
    for step in steps.split("; "):
        work.commit({}, step[1:]) if step[0] == "+" else work.git(*step.split())
    assert [c.subject for c in new_commits(work.repo, before, snapshots.take())] == made.split()


def test_the_first_commit_is_new(work):
    snapshots = Snapshotter(work.repo, [])
    before = snapshots.take()
    sha = work.commit({"a": "a"})
    assert [c.sha for c in new_commits(work.repo, before, snapshots.take())] == [sha]


def test_changed_files(work):
    old = work.commit({"edit": "1\n", "gone": "1\n2\n", "link": "x\n"})
    work.git("mv", "gone", "moved")
    (work.root / "link").unlink()
    (work.root / "link").symlink_to("edit")
    new = work.commit({"edit": "2\n3\n", "binary": "\0"})
    changes = changed_files(work.repo, old, new)
    assert [(c.path, c.status, c.added, c.removed, bool(c.blob)) for c in changes] == [
        ("binary", "A", 0, 0, True),
        ("edit", "M", 2, 1, True),
        ("gone", "D", 0, 2, False),
        ("link", "T", 1, 1, True),
        ("moved", "A", 2, 0, True),
    ]
    assert changes[1].blob == work.git("rev-parse", "HEAD:edit")
    assert [c.status for c in changed_files(work.repo, "", old)] == ["A"] * 3


def test_odd_names_survive_a_journal_and_find_their_file(work):
    names = ["-rf", ":(top)x", "*", "a\tb", "a\nb", 'q"\\', " é "]
    if sys.platform == "linux":
        names.append(os.fsdecode(b"latin\xe9"))
    work.write({name: f"file {number}\n" for number, name in enumerate(names)})
    repo = work.repo
    tree = Snapshotter(repo, []).take().tree
    stored = msgspec.json.decode(msgspec.json.encode(changed_files(repo, "", tree)))
    assert {os_name(change["path"]) for change in stored} == set(names)
    for path in (change["path"] for change in stored):
        assert read_files(repo, tree, path) == {"": (work.root / os_name(path)).read_bytes()}
        assert patch(repo, "", tree, [path]).count("+file") == 1


def test_patch_context_cap_and_many_paths(work):
    old = work.commit({"a": "1\n2\n3\n"})
    new = work.commit({"a": "1\nx\n3\n", "big": "line\n" * MAX_PATCH_BYTES})
    assert patch(work.repo, old, new, ["a"], context=0).endswith("@@ -2 +2 @@\n-2\n+x\n")
    many = [f"{number:0200}" for number in range(1000)]
    assert patch(work.repo, old, new, [*many, "a"]) == patch(work.repo, old, new, ["a"])
    whole = patch(work.repo, old, new)
    assert whole.endswith(f"+line\n{PATCH_CUT}")
    assert len(whole) <= MAX_PATCH_BYTES + len(PATCH_CUT)


def test_read_files(work):
    for link, target in {"PLAN.md": "issues/1.md", "loop": "loop", "out": "../x"}.items():
        (work.root / link).symlink_to(target)
    tree = work.commit({"issues/1.md": "one\n", "issues/done/2.md": "", "issues.md": "no"})
    repo = work.repo
    assert read_files(repo, tree, "issues/") == {"1.md": b"one\n", "done/2.md": b""}
    assert read_files(repo, tree, "PLAN.md") == {"": b"one\n"}
    for missing in ("issue", "loop", "out", "../x", "/x"):
        assert read_files(repo, tree, missing) == {}
