import os
import shutil
import subprocess
import sys

import pytest

from ralph_tui.git.diff import changed_files, patch
from ralph_tui.git.log import recent_commits
from ralph_tui.git.repo import GitError, Repo
from ralph_tui.git.snapshot import Snapshotter, keep


def test_opens_from_a_subfolder_and_in_a_linked_worktree(work):
    work.commit({"src/a": "a"})
    git_dir = work.root / ".git"
    assert Repo.open(work.root / "src") == Repo(work.root, git_dir, git_dir)
    linked = work.worktree("side").repo
    assert linked.state_dir == git_dir / "worktrees/side/ralph-tui"
    assert linked.common_dir == git_dir


def test_opens_a_folder_with_a_line_break_in_its_name(work):
    odd = work.nested("two\nlines ")
    assert odd.repo.root == odd.root


def test_opening_does_not_load_gitpython(work):
    code = (
        "import sys, pathlib; from ralph_tui.git import repo, log, diff, snapshot;"
        "repo.Repo.open(pathlib.Path()); print('git' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], cwd=work.root) == b"False\n"


def test_refusals_name_the_cause(work, tmp_path, monkeypatch):
    work.git("init", "--bare", tmp_path / "bare")
    for place, words in [("", "git init"), ("bare", "no work tree"), ("x", "not a directory")]:
        with pytest.raises(GitError, match=words):
            Repo.open(tmp_path / place)
    monkeypatch.setenv("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1")
    with pytest.raises(GitError, match=r"safe\.directory"):
        Repo.open(work.root)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(GitError, match="Install git"):
        Repo.open(work.root)


def test_failures_carry_gits_words(work):
    repo = work.repo
    with pytest.raises(GitError, match=r"git cat-file failed: .*nonsense"):
        repo.run("cat-file", "-p", "nonsense")
    shutil.rmtree(work.root)
    with pytest.raises(GitError, match="is gone"):
        repo.head()


def test_head_and_branch(work):
    repo = work.repo
    assert (repo.head(), repo.branch()) == ("", "main")
    sha = work.commit({"HEAD": "a file, not the ref"})
    work.git("tag", "main")
    assert (repo.head(), repo.branch()) == (sha, "main")
    work.git("checkout", "--detach")
    assert (repo.head(), repo.branch()) == (sha, "")


def test_git_runs_outside_our_session(work):
    ask = f"alias.sid=!'{sys.executable}' -c 'import os; print(os.getsid(0))'"
    assert int(work.repo.run("-c", ask, "sid")) != os.getsid(0)


@pytest.mark.parametrize("linked", [False, True])
def test_every_move_of_head_shows_in_a_watched_folder(work, linked):
    work.git("config", "core.logAllRefUpdates", "false")
    if linked:
        work.commit({})
        work = work.worktree("side")
    for move in [
        "commit --allow-empty -m one",
        "switch -c deep/er/name",
        "commit --allow-empty -m two",
        "pack-refs --all",
        "commit --allow-empty --amend -m three",
        "reset --soft HEAD~",
    ]:
        folders = work.repo.watch_dirs()
        before = listing(folders)
        work.git(*move.split())
        assert listing(folders) != before or move.startswith("pack-refs"), move


def listing(folders):
    entries = (entry for folder in folders if folder.is_dir() for entry in folder.iterdir())
    # The index and the message file change at other moments than the ref does.
    refs = (entry for entry in entries if entry.name not in ("index", "COMMIT_EDITMSG"))
    return {entry: entry.is_file() and entry.read_bytes() for entry in refs}


def test_user_config_and_inherited_variables_change_nothing(work, tmp_path, monkeypatch):
    first = work.commit({".gitattributes": "* diff=loud\n", "é": "one\n\nend\n"})
    work.commit({"é": "two\n\nend\n"}, "Zweite Änderung")

    def everything():
        repo = work.repo
        shot = Snapshotter(repo, []).take()
        keep(repo, "1", [shot])
        diffs = patch(repo, first, shot.tree), changed_files(repo, first, shot.tree)
        return shot, diffs, recent_commits(repo, 5)

    expected = everything()
    shutil.rmtree(work.repo.state_dir)
    for hook in ("reference-transaction", "post-index-change"):
        work.write({f".git/hooks/{hook}": f"#!/bin/sh\ntouch '{tmp_path}/ran'; exit 1\n"})
        (work.root / ".git/hooks" / hook).chmod(0o755)
    for setting in [
        "color.ui=always",
        "color.diff=always",
        "diff.external=false",
        "diff.loud.textconv=false",
        "diff.noprefix=true",
        "diff.suppressBlankEmpty=true",
        "format.pretty=oneline",
        "i18n.logOutputEncoding=latin1",
        "log.showRoot=false",
        "log.showSignature=true",
        "user.useConfigOnly=true",
    ]:
        work.git("config", *setting.split("="))
    for name in ("GIT_DIR", "GIT_INDEX_FILE", "GIT_WORK_TREE", "GIT_OBJECT_DIRECTORY"):
        monkeypatch.setenv(name, str(tmp_path / "elsewhere"))
    assert everything() == expected
    assert [path.name for path in tmp_path.iterdir()] == ["work"]
