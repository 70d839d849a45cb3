"""Repositories that keep their refs in a reftable. Most of these need git 2.45 or newer on PATH."""

import pytest

from ralph_tui.git.repo import Repo
from ralph_tui.git.stale_locks import clear_stale_locks
from tests.stories.test_sandbox import FINISH, bubblewrap_runs, script
from tests.support.stage import GitRepo, checklist

needs_bubblewrap = pytest.mark.skipif(not bubblewrap_runs(), reason="needs bubblewrap")


@pytest.fixture
def reftable(tmp_path, home, monkeypatch):
    monkeypatch.setenv("GIT_DEFAULT_REF_FORMAT", "reftable")
    repo = GitRepo(tmp_path / "reftable")
    if not (repo.path / ".git/reftable").exists():
        pytest.skip("needs git 2.45 or newer")
    repo.commit({"PRD.md": checklist("One")})
    return repo


def test_locks_are_cleared_in_both_git_directories(repo, tmp_path):
    repo.commit({"file": "1"})
    repo.git("worktree", "add", "-q", str(tmp_path / "linked"))
    locks = [".git/reftable/tables.list.lock", ".git/worktrees/linked/reftable/tables.list.lock"]
    repo.write(dict.fromkeys(locks, ""))

    clear_stale_locks(Repo.open(tmp_path / "linked"), since=0)

    assert not [lock for lock in locks if (repo.path / lock).exists()]


def test_the_next_iteration_commits_after_an_agent_left_the_lock(reftable, agent, loop):
    agent.turn(runs=": > .git/reftable/tables.list.lock; kill -KILL $PPID")
    agent.does("One")

    result = loop("-C", reftable.path)

    assert result.exit_code == 0, result.out + result.err
    assert reftable.git("log", "-1", "--format=%s") == "feat: One"


@needs_bubblewrap
def test_a_sandbox_in_the_main_work_tree_is_refused(repo, ralph, agent):
    repo.commit({"PRD.md": checklist("One")})
    (repo.path / ".git/reftable").mkdir()  # how one is recognised, so any git will do

    for command in ("run", "doctor"):
        result = ralph(command, "--sandbox", "bwrap", "--agent-command", agent.command)
        assert result.exit_code == 1 and "reftable" in result.out + result.err
    assert not agent.calls


@needs_bubblewrap
def test_a_sandboxed_agent_commits_in_a_linked_worktree(reftable, ralph, tmp_path):
    reftable.git("worktree", "add", "-q", str(linked := tmp_path / "linked"))

    result = ralph("run", "-C", linked, "--sandbox", "bwrap", *script(tmp_path, FINISH))

    assert result.exit_code == 0, result.out + result.err
    assert reftable.git("log", "-1", "--format=%s", "linked") == "work"


@needs_bubblewrap
def test_sandboxed_lanes_commit_and_leave_the_main_git_directory_usable(reftable, ralph, tmp_path):
    check = "test ! -e .git/commondir && ! touch .git/commondir"
    flags = ("--sandbox", "bwrap", "--parallel", "1", "--check", check)

    result = ralph("run", "-C", reftable.path, *flags, *script(tmp_path, FINISH))

    assert result.exit_code == 0, result.out + result.err
    assert "work" in reftable.git("log", "--format=%s").split("\n")
    assert "uncommitted" not in result.out
