import os
import random
import shutil

import pytest

from tests.support.stage import checklist, wait_until

LINES = "".join(f"{n}\n" for n in range(12))


@pytest.fixture
def project(repo):
    repo.commit({"PRD.md": checklist("One", "Two", "Three"), "a.txt": LINES, "b.txt": LINES})
    return repo


def disk(repo):
    found = (p for p in repo.path.rglob("*") if ".git" not in p.relative_to(repo.path).parts)
    return {
        path: os.readlink(path) if path.is_symlink() else (path.read_bytes(), path.stat().st_mode)
        for path in found
        if path.is_symlink() or path.is_file()
    }


def state(repo):
    return disk(repo), repo.git("status", "--porcelain"), repo.git("ls-tree", "-r", "HEAD")


def succeeds(result):
    assert result.exit_code == 0, result.err
    return result.out


def test_a_middle_iteration_goes_and_all_else_stays(project, agent, loop, ralph):
    for title in ("One", "Two", "Three"):
        agent.does(title, runs=f"echo {title} >> progress.txt")
    loop()
    project.write({"a.txt": "staged\n"})
    project.git("add", "a.txt")
    project.write({"a.txt": "loose\n", "mine.txt": "mine\n"})
    head, before = project.git("rev-parse", "HEAD"), state(project)

    assert "src/two.txt" in succeeds(ralph("undo", 2, "--dry-run"))
    assert state(project) == before
    assert "Reopened: Two" in succeeds(ralph("undo", 2))

    assert project.read("PRD.md") == "- [x] One\n- [ ] Two\n- [x] Three\n"
    assert project.read("progress.txt") == "One\nThree\n"
    assert sorted(os.listdir(project.path / "src")) == ["one.txt", "three.txt"]
    assert project.git("rev-parse", "HEAD^") == head
    assert project.git("status", "--porcelain") == before[1]
    assert project.git("show", ":a.txt") == "staged"
    assert "already undone" in ralph("undo", 2).err
    succeeds(ralph("redo"))
    assert state(project) == before
    assert "Nothing to redo" in ralph("redo").err


DEEDS = {
    "loose edits": "echo x > a.txt; echo y > new.txt",
    "staged edits": "echo x > b.txt; echo y > new.txt; git add b.txt new.txt",
    "destroys work": "git checkout -q . && git clean -qfd",
    "sweeps up work": "echo x >> a.txt; git add -A; git commit -qm x",
    "amends": "echo x > b.txt; git commit -q --amend -m x b.txt",
    "own branch": "git checkout -qb own; echo x > b.txt; git commit -qm x b.txt",
    "detaches": "git checkout -q --detach; git rm -q b.txt; git commit -qm x",
    "kinds of file": "chmod +x a.txt; ln -sf a.txt b.txt; printf '\\0\\1' > bin; git add -A;"
    " git commit -qm x",
    "file and folder swap": "rm -r b.txt mine; mkdir b.txt; echo x > b.txt/c; echo y > mine",
    "ignores a file": "echo mine >> .gitignore",
    "stops ignoring": "rm .gitignore; git add -A; git commit -qm x",
}


@pytest.mark.parametrize("deed", DEEDS)
def test_undo_and_redo_are_exact_after_gc(project, agent, loop, ralph, deed):
    project.commit({".gitignore": ".env\n"})
    project.write({"a.txt": f"dirty\n{LINES}", "mine/n ö.txt": "mine\n", ".env": "secret\n"})
    before = state(project)
    agent.turn(runs=DEEDS[deed])
    loop("-n", 1)
    after = state(project)
    project.git("reflog", "expire", "--expire=now", "--all")
    project.git("gc", "-q", "--prune=now")

    succeeds(ralph("undo"))
    assert state(project) == before
    succeeds(ralph("redo"))
    assert state(project) == after


def test_any_undo_is_redone_exactly_or_changes_nothing(project, agent, loop, ralph):
    chance = random.Random(3)
    for n in range(5):
        edit = f"sed -i.old '{chance.randint(1, 9)}s/$/ {n}/' {chance.choice('ab')}.txt; rm *.old"
        agent.turn(runs=f"{edit}; echo {n} >> progress.txt", commits=chance.random() < 0.5)
    loop("-n", 5)
    before, undone = state(project), 0
    for number in range(1, 6):
        if ralph("undo", number).exit_code == 0:
            undone += 1
            assert str(number - 1) not in project.read("progress.txt")
            succeeds(ralph("redo"))
        assert state(project) == before
    assert undone


def test_loose_edits_that_a_later_iteration_committed(project, agent, loop, ralph):
    agent.turn(writes={"one.txt": "1\n"}, ticks="One")
    agent.does("Two")
    loop("-n", 2)
    succeeds(ralph("undo", 1))
    assert project.read("PRD.md") == "- [ ] One\n- [x] Two\n- [ ] Three\n"
    assert not (project.path / "one.txt").exists()
    assert project.git("status", "--porcelain") == ""


def test_a_conflict_changes_nothing_until_the_file_is_left_out(project, agent, loop, ralph):
    agent.turn(writes={"a.txt": "agent\n", "b.txt": "agent\n"}, ticks="One", commits=True)
    loop("-n", 1)
    project.write({"a.txt": "mine\n"})
    before = state(project)
    refused = ralph("undo")
    assert (refused.exit_code, "a.txt" in refused.err, state(project)) == (1, True, before)
    assert "not among" in ralph("undo", "--keep", "typo").err
    succeeds(ralph("undo", "--keep", "a.txt"))
    assert (project.read("a.txt"), project.read("b.txt")) == ("mine\n", LINES)


def test_an_ignored_file_is_never_overwritten(project, agent, loop, ralph):
    agent.turn(runs="git rm -q a.txt", commits=True)
    loop("-n", 1)
    project.write({".gitignore": "a.txt\n", "a.txt": "precious\n"})
    assert "a.txt" in ralph("undo").err
    assert project.read("a.txt") == "precious\n"


def test_an_ignored_plan_with_no_commit_yet_and_no_identity(repo, agent, loop, ralph, home):
    repo.write({".gitignore": "PRD.md\n", "PRD.md": checklist("One")})
    repo.git("config", "user.useConfigOnly", "true")
    before = disk(repo)
    agent.does("One")
    loop()
    (home / ".gitconfig").write_text("")
    succeeds(ralph("undo"))
    assert disk(repo) == before
    assert repo.git("rev-list", "--count", "HEAD") == "2"


def test_line_endings_are_converted_as_git_would(project, agent, loop, ralph):
    project.git("config", "core.autocrlf", "true")
    project.commit({"dos.txt": "a\r\nb\r\n"})
    agent.turn(runs="rm dos.txt", commits=True)
    loop("-n", 1)
    succeeds(ralph("undo"))
    assert (project.path / "dos.txt").read_bytes() == b"a\r\nb\r\n"
    assert project.git("status", "--porcelain") == ""


@pytest.mark.parametrize("sign", ["MERGE_HEAD", "index.lock"])
def test_it_refuses_while_git_is_busy(project, agent, loop, ralph, sign):
    agent.does("One")
    loop("-n", 1)
    before = state(project)
    (project.path / ".git" / sign).write_text(project.git("rev-parse", "HEAD"))
    assert ralph("undo").exit_code == 1
    assert state(project) == before


def test_an_iteration_cut_short_by_a_crash(project, agent, ralph):
    before = state(project)
    agent.does("One", waits=True)
    run = ralph.start("run", "--agent-command", agent.command)
    wait_until(agent.is_waiting)
    assert "still running" in ralph("undo", 1, "--dry-run").err
    run.kill()
    ralph.finish(run)
    ralph.wait_for_state("idle")
    succeeds(ralph("undo"))
    assert state(project) == before


def test_undo_reaches_earlier_runs_until_they_are_pruned(project, agent, loop, ralph):
    assert "Nothing to undo yet." in ralph("undo").err
    agent.does("One", "Two", "Three")
    loop("-n", 1)
    loop("-n", 1)
    assert "Nothing to prune" in ralph("prune").out
    succeeds(ralph("undo", 1))
    assert "Pruned 1 run" in ralph("prune", "--keep", 0).out
    assert "run-1/" not in project.git("for-each-ref")
    assert "pruned" in ralph("undo", 1).err
    assert "no iteration 9" in ralph("undo", 9).err
    assert ralph("undo", "x").exit_code == 2
    succeeds(ralph("redo"))
    loop("-n", 1)
    assert ralph.report()["iterations"][0]["number"] == 3


def test_an_issue_that_was_moved_away_is_reopened(repo, agent, loop, ralph):
    repo.commit({".gitignore": "issues/\n", "issues/01-one.md": "# One\n", "issues/02.md": "# B\n"})
    before = state(repo)
    agent.turn(runs="mkdir issues/done; mv issues/01-one.md issues/done; echo 1 > a", commits=True)
    loop("-n", 1)
    assert "Reopened: One" in succeeds(ralph("undo"))
    assert state(repo) == before


def test_what_another_branch_already_held_stays(project, agent, loop, ralph):
    project.git("checkout", "-qb", "other")
    project.commit({"other.txt": "older work\n"})
    on_other = state(project)
    project.git("checkout", "-q", "main")
    agent.turn(runs="git checkout -q other; echo x > a.txt", commits=True)
    loop("-n", 1)
    succeeds(ralph("undo"))
    assert state(project) == on_other


@pytest.mark.parametrize("step", ["commit-tree", "update-ref -m"])
def test_an_undo_that_was_killed_can_be_run_again(project, agent, loop, ralph, tmp_path, step):
    before = state(project)
    agent.does("One")
    loop("-n", 1)
    shim = tmp_path / "shim" / "git"
    shim.parent.mkdir()
    shim.write_text(
        f'#!/bin/sh\n"{shutil.which("git")}" "$@" || exit\n'
        f'case "$*" in *"{step}"*) kill -KILL $PPID;; esac\n'
    )
    shim.chmod(0o755)
    path = f"{shim.parent}{os.pathsep}{os.environ['PATH']}"
    assert ralph("undo", env={**os.environ, "PATH": path}).exit_code == -9
    succeeds(ralph("undo"))
    assert state(project) == before


def test_the_preview_does_not_say_that_a_swept_up_file_is_deleted(repo, agent, ralph, loop):
    repo.commit({"PRD.md": checklist("One")})
    repo.write({"mine.txt": "mine\n"})
    agent.does("One")
    loop()

    assert "uncommits mine.txt, which stays on disk" in ralph("undo", "--dry-run").out
    ralph("undo")
    assert repo.read("mine.txt") == "mine\n"
