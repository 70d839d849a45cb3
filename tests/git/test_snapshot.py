import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from ralph_tui.git.diff import read_files
from ralph_tui.git.log import recent_commits
from ralph_tui.git.repo import GitError
from ralph_tui.git.snapshot import MAX_UNTRACKED_BYTES, Snapshotter, keep


@pytest.fixture
def snapshots(work):
    return Snapshotter(work.repo, [])


def files(work, snapshots):
    return {k: v.decode() for k, v in read_files(work.repo, snapshots.take().tree, ".").items()}


def test_holds_the_work_and_leaves_the_users_git_alone(work, snapshots):
    work.commit({".gitignore": "*.log", "a": "committed", "gone": ""})
    work.write({"a": "staged"})
    work.git("add", "a")
    work.write({"a": "on disk", "new/b": "untracked", "x.log": "", ".git/index.lock": "theirs"})
    (work.root / "gone").unlink()
    users = [(work.root / ".git/index").read_bytes(), work.git("for-each-ref")]
    assert files(work, snapshots) == {".gitignore": "*.log", "a": "on disk", "new/b": "untracked"}
    assert users == [(work.root / ".git/index").read_bytes(), work.git("for-each-ref")]
    assert (work.root / ".git/index.lock").read_text() == "theirs"


def test_always_takes_ignored_plans_and_passes_over_the_rest(work, tmp_path):
    work.write({".gitignore": "*", "real.md": "", "issues/done/1": "", "x": "", "../out": ""})
    (work.root / "PLAN.md").symlink_to("real.md")
    always = [work.root / name for name in ("PLAN.md", "issues", "missing", "../out", ".git")]
    snapshots = Snapshotter(work.repo, always)
    assert work.names(snapshots.take().tree) == {"PLAN.md", "real.md", "issues/done/1"}
    shutil.rmtree(work.root / "issues")
    assert work.names(snapshots.take().tree) == {"PLAN.md", "real.md"}
    assert work.names(Snapshotter(work.repo, []).take().tree) == set()


def test_sees_edits_within_one_second(work, snapshots):
    work.commit({"a": "0"})
    work.git("config", "core.ignoreStat", "true")
    for digit in "123456":
        work.write({"a": digit})
        assert files(work, snapshots) == {"a": digit}


def test_a_tracked_file_that_goes_and_comes_back(work, snapshots):
    work.commit({"a": "0", "b": "0"})
    for digit in "12":
        (work.repo.root / "a").unlink()
        assert files(work, snapshots) == files(work, snapshots) == {"b": "0"}
        work.write({"a": digit})
        assert files(work, snapshots) == {"a": digit, "b": "0"}


def test_follows_what_is_ignored_and_what_is_tracked(work, snapshots):
    work.write({"a.log": "", "b.log": ""})
    assert set(files(work, snapshots)) == {"a.log", "b.log"}
    work.write({".git/info/exclude": "*.log"})
    assert set(files(work, snapshots)) == set()
    work.git("add", "-f", "a.log")
    assert set(files(work, snapshots)) == {"a.log"}
    work.git("rm", "--cached", "a.log")
    assert set(files(work, snapshots)) == set()


@pytest.mark.parametrize("flag", ["--assume-unchanged", "--skip-worktree", "--split-index"])
def test_reads_files_that_the_users_index_looks_away_from(work, snapshots, flag):
    work.commit({"a": "old"})
    work.git("update-index", flag, "a")
    work.write({"a": "edited"})
    assert files(work, snapshots) == {"a": "edited"}


@pytest.mark.parametrize("index", ["--sparse-index", "--no-sparse-index"])
def test_files_outside_a_sparse_checkout_are_not_deleted(work, snapshots, index):
    work.commit({"in/a": "a", "out/b": "b"})
    work.git("sparse-checkout", "set", "--cone", index, "in")
    assert not (work.root / "out").exists()
    for text in ("one", "two"):
        work.write({"in/a": text})
        assert files(work, snapshots) == {"in/a": text, "out/b": "b"}


def test_a_merge_conflict_is_taken_as_it_stands(work, snapshots):
    work.commit({"a": "base\n"})
    work.worktree("side").commit({"a": "theirs\n"})
    work.commit({"a": "ours\n"})
    work.git("merge", "side", check=False)
    assert files(work, snapshots)["a"].startswith("<<<<<<<")
    assert work.git("status", "--short") == "UU a"


def test_nested_repositories_count_as_their_commit(work):
    snapshots = Snapshotter(work.repo, [])
    inner = work.nested("inner")
    work.write({"a": "", "inner/b": ""})
    assert work.names(snapshots.take().tree) == {"a"}
    for text in ("one", "two"):
        sha = inner.commit({"b": text})
        assert work.git("rev-parse", f"{snapshots.take().tree}:inner") == sha
        work.commit({})
    committed = work.git("rev-parse", "HEAD^{tree}")
    assert Snapshotter(work.repo, [inner.root / "b"]).take().tree == committed
    shutil.rmtree(inner.root)
    inner.root.mkdir()  # a submodule that is not checked out
    shutil.rmtree(work.repo.state_dir)
    assert snapshots.take().tree == snapshots.take().tree == committed


def test_paths_that_change_kind(work, snapshots):
    work.commit({"file": "", "folder/a": "", "linked/a": "", "fifo": ""})
    snapshots.take()
    for name in ("file", "fifo"):
        (work.root / name).unlink()
    for name in ("folder", "linked"):
        shutil.rmtree(work.root / name)
    work.write({"file/a": "", "folder": ""})
    (work.root / "linked").symlink_to("file")
    os.mkfifo(work.root / "fifo")
    for taker in (snapshots, snapshots, Snapshotter(work.repo, [])):
        assert work.names(taker.take().tree) == {"file/a", "folder", "linked"}


def test_an_unreadable_file_keeps_its_last_content(work):
    prefix = []
    if os.getuid() == 0:
        prefix = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"]
        if not shutil.which("setpriv") or subprocess.run([*prefix, "true"]).returncode:
            pytest.skip("root can read every file")
    work.commit({"secret": "old", "shut/a": "old"})
    work.write({"secret": "newer", "never": "", "plain": "fine"})
    for name in ("secret", "never", "shut"):
        (work.root / name).chmod(0)
    code = (
        "import pathlib; from ralph_tui.git import repo, snapshot;"
        "print(snapshot.Snapshotter(repo.Repo.open(pathlib.Path()), []).take().tree)"
    )
    tree = subprocess.check_output([*prefix, sys.executable, "-c", code], cwd=work.root, text=True)
    (work.root / "shut").chmod(0o700)
    expected = {"secret": b"old", "shut/a": b"old", "plain": b"fine"}
    assert read_files(work.repo, tree.strip(), ".") == expected


def test_files_that_come_and_go_meanwhile(work, snapshots):
    work.write({"steady": "here"})
    churn = (
        "import os, itertools\n"
        "for n in itertools.count():\n"
        "    with open(f't{n % 40}', 'w') as file: file.write(str(n) * 500)\n"
        "    if n >= 20: os.unlink(f't{(n - 20) % 40}')\n"
    )
    with subprocess.Popen([sys.executable, "-c", churn], cwd=work.root) as writer:
        try:
            for _ in range(10):
                assert files(work, snapshots)["steady"] == "here"
        finally:
            writer.kill()


@pytest.mark.parametrize("mishap", ["lock", "deleted", "corrupt", "pruned"])
def test_recovers_its_own_state(work, snapshots, mishap):
    work.write({"a": "untracked"})
    os.utime(work.root / "a", (1, 1))
    snapshots.take()
    match mishap:
        case "lock":
            work.write({".git/ralph-tui/snapshot.index.lock": ""})
        case "deleted":
            shutil.rmtree(work.repo.state_dir)
        case "corrupt":
            work.write({".git/ralph-tui/snapshot.index": "nonsense"})
        case "pruned":
            work.git("gc", "--prune=now")
    work.write({"b": "new"})
    assert files(work, snapshots) == {"a": "untracked", "b": "new"}


def test_threads_never_make_a_commit_fail(work, snapshots):
    repo = work.repo
    work.commit({"a": "start"})
    with ThreadPoolExecutor(3) as pool:
        reads = [
            pool.submit(lambda: (snapshots.take(), recent_commits(repo, 3))) for _ in range(30)
        ]
        for number in range(15):
            work.commit({"a": str(number)})
    assert {frozenset(work.names(read.result()[0].tree)) for read in reads} == {frozenset("a")}


def test_kept_snapshots_survive_gc_unseen_in_each_worktree(work):
    work.commit({"a": "base"})
    kept = {}
    for name, place in {"first": work, "second": work.worktree("side")}.items():
        place.commit({"a": f"{name} committed"})
        place.write({"a": name})
        kept[name] = Snapshotter(place.repo, []).take()
        kept[f"{name} committed"] = place.git("rev-parse", "HEAD^{tree}")
        keep(place.repo, "1", [kept[name]])
        place.git("reset", "--hard", "HEAD~")
    work.git("reflog", "expire", "--expire=now", "--all")
    work.git("gc", "--prune=now")
    for text, shot in kept.items():
        assert read_files(work.repo, getattr(shot, "tree", shot), "a") == {"": text.encode()}
    assert work.git("log", "--all", "--format=%s") == "work"
    assert work.git("branch", "-a", "--format=%(refname:short)").split() == ["main", "side"]
    work.git("fsck")


def test_a_file_that_git_cannot_store_is_an_error_not_a_stale_snapshot(work, snapshots):
    work.commit({".gitattributes": "a filter=broken", "a": "old"})
    work.git("config", "filter.broken.clean", "false")
    work.git("config", "filter.broken.required", "true")
    work.write({"a": "edited"})
    with pytest.raises(GitError, match="broken"):
        snapshots.take()


def test_huge_untracked_files_are_left_out_and_never_look_deleted(work):
    huge = "x" * (MAX_UNTRACKED_BYTES + 1)
    work.commit({"tracked": huge})
    work.write({"grows": "small", "dump": huge})
    snapshotter = Snapshotter(work.repo)
    before = snapshotter.take()
    assert (work.names(before.tree), snapshotter.left_out) == ({"tracked", "grows"}, ("dump",))

    work.write({"grows": huge})
    after = snapshotter.take()
    assert after == Snapshotter(work.repo).take()
    assert (after.tree, after.exact) == (before.tree, before.exact)
    assert after.left_out == snapshotter.left_out == ("dump", "grows")

    (work.root / "grows").unlink()
    work.write({"dump": "small"})
    assert (work.names(snapshotter.take().tree), snapshotter.left_out) == ({"tracked", "dump"}, ())
