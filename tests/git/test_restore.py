import os
import random
import shutil

import pytest

from ralph_tui.config.setup import in_any_case
from ralph_tui.git.diff import read_files
from ralph_tui.git.exact import list_disk
from ralph_tui.git.obstacles import Obstacles
from ralph_tui.git.packing import pack_snapshots
from ralph_tui.git.restore import put_back
from ralph_tui.git.snapshot import MAX_UNTRACKED_BYTES, Snapshotter, keep_for_run
from ralph_tui.git.text_merge import apply_edit_to_snapshot


@pytest.fixture
def take(work):
    return Snapshotter(work.repo).take


def test_put_back_is_exact_and_can_be_limited(work, take):
    work.git("config", "core.autocrlf", "input")
    work.commit({"a": "a\r\n", "b": "b\n"})
    (work.root / "a").chmod(0o600)
    earlier = take()
    (work.root / "a").unlink()
    work.write({"b": "edited\n", "new/c": ""})
    assert put_back(work.repo, take(), earlier, only=["a", "other"]) == ["a"]
    assert put_back(work.repo, take(), earlier) == ["b", "new/c"]
    assert (work.root / "a").read_bytes() == b"a\r\n"
    assert (work.root / "a").stat().st_mode == 0o100600
    assert take() == earlier


def test_put_back_spares_what_the_earlier_snapshot_could_not_see(work, take):
    work.nested("inner").commit({"file": "inner"})
    work.commit({".gitignore": ".env\n"})
    work.write({".env": "secret", "hidden": "old", "grows": "small"})
    earlier = take()
    shutil.rmtree(work.root / "inner/.git")
    work.git("rm", "-q", "--cached", "inner")
    work.nested("scaffold").commit({"file": "new"})
    huge = "x" * (MAX_UNTRACKED_BYTES + 1)
    work.write({".gitignore": "hidden\n", "hidden": "new", "grows": huge})
    assert put_back(work.repo, take(), earlier) == [".gitignore"]
    left = {".env": "secret", "hidden": "new", "inner/file": "inner", "scaffold/file": "new"}
    assert {name: (work.root / name).read_text() for name in left} == left
    assert (work.root / "grows").stat().st_size == len(huge)


@pytest.mark.parametrize("content", [None, b"", b"nonsense" * 10])
def test_a_snapshot_outlasts_the_users_index(work, take, content):
    work.commit({"forced": "tracked, and ignored since"})
    work.commit({".gitignore": "forced\n"})
    earlier = take()
    (work.repo.git_dir / "index").unlink()
    if content is not None:
        (work.repo.git_dir / "index").write_bytes(content)
    assert take().tree == earlier.tree
    shutil.rmtree(work.repo.state_dir)
    work.write({"forced": "edited"})
    assert put_back(work.repo, Snapshotter(work.repo).take(), earlier) == ["forced"]


def test_a_change_within_the_second_is_seen(work, take):
    for permissions in (0o644, 0o600, 0o640, 0o644):
        (work.root / "a").touch()
        os.utime(work.root / "a", (1, 1))
        (work.root / "a").chmod(permissions)
        assert list_disk(work.repo, take())["a"].permissions == permissions


def test_an_edit_by_the_user_keeps_the_line_endings_on_disk(work, take):
    work.git("config", "core.autocrlf", "input")
    blobs = []
    for text in ("one\r\nsign\r\n", "one\r\n"):
        work.write({"a": text})
        blobs.insert(0, work.git("hash-object", "-w", "a"))
    edited = apply_edit_to_snapshot(work.repo, take(), "a", *blobs, always=())
    assert read_files(work.repo, edited.exact, "a") == {"": b"one\r\nsign\r\n"}


@pytest.fixture
def ignore_case(monkeypatch):
    """Makes every name on disk, which must be in lower case, answer to any spelling."""

    def start():
        for name in ("stat", "lstat"):
            monkeypatch.setattr(os, name, in_lower_case(getattr(os, name)))

    def in_lower_case(function):
        def call(path, **options):
            folder, name = os.path.split(os.fsdecode(path))
            return function(os.path.join(folder, name.lower()), **options)

        return call

    return start


def test_a_file_renamed_by_case_is_not_in_its_own_way(work, take, ignore_case):
    work.commit({"button.js": "same"})
    repo = work.repo
    files = list_disk(repo, take())
    edits = {"button.js": None, "Button.js": files["button.js"]}
    work.write({"Button.js": "another file"})
    if len(list(work.root.glob("?utton.js"))) == 2:
        assert Obstacles(repo, files, edits).by_path() == {"Button.js": ["Button.js"]}
        (work.root / "Button.js").unlink()
    ignore_case()
    obstacles = Obstacles(repo, files, edits)
    assert (obstacles.by_path(), obstacles.on_disk_already()) == ({}, set())


def test_a_plan_is_spelled_as_its_folder_lists_it(work, ignore_case):
    work.write({"plan.md": ""})
    ignore_case()
    assert in_any_case(work.root, "PLAN.md").name == "plan.md"


def test_packing_drops_nothing_and_leaves_the_users_objects_loose(work, take):
    work.commit({"a": "committed"})
    work.write({"dropped": "unreachable"})
    work.git("add", "dropped")
    work.git("rm", "-qf", "dropped")
    objects = work.repo.git_dir / "objects"
    users = set(objects.glob("??/*"))
    data = random.Random(0).randbytes(2**20)
    for run in (1, 2):
        for _ in range(4):
            (work.root / "data").write_bytes(data := data + b"more")
            keep_for_run(work.repo, run, take())
        everything = work.git("cat-file", "--batch-all-objects", "--batch-check")
        pack_snapshots(work.repo)
        assert work.git("cat-file", "--batch-all-objects", "--batch-check") == everything
        work.git("update-ref", "-d", work.git("for-each-ref", "--format=%(refname)").split()[-1])
    (pack,) = objects.glob("pack/*.pack")
    assert pack.stat().st_size < 1.1 * len(data)
    assert users <= set(objects.glob("??/*"))
    work.git("fsck")
