import pytest

from ralph_tui.git.snapshot import MAX_UNTRACKED_BYTES
from tests.support.stage import checklist, wait_until

LARGE = b"x" * (MAX_UNTRACKED_BYTES + 1)


def test_a_huge_untracked_file_is_left_out_with_a_notice(repo, agent, loop):
    repo.write({"PRD.md": checklist("One"), "dump.bin": LARGE})
    agent.turn(writes={"a.py": "1"}, ticks="One")

    assert "dump.bin" in loop().err


def test_undo_spares_a_file_that_has_outgrown_its_snapshot(repo, agent, ralph, loop):
    repo.commit({"PRD.md": checklist("One")})
    agent.turn(writes={"data.db": "small"}, ticks="One")
    loop()
    repo.write({"data.db": LARGE})

    result = ralph("undo")

    assert (result.exit_code, (repo.path / "data.db").read_bytes()) == (1, LARGE)
    assert "data.db" in result.err


@pytest.mark.parametrize(
    ("first", "second", "kept"),
    [
        ("truncate -s 12000000 model.bin", "true", "model.bin"),
        ("truncate -s 12000000 model.bin", "mv model.bin moved.bin", "moved.bin"),
        ("git init -q web; echo app > web/index.js", "rm -rf web/.git", "web/index.js"),
    ],
)
def test_undo_keeps_what_no_snapshot_held_before_it_was_committed(
    repo, agent, ralph, loop, first, second, kept
):
    repo.commit({"PRD.md": checklist("One")})
    agent.turn(writes={"a.py": "1"}, runs=first)
    agent.does("One", runs=second)
    loop()

    assert ralph("undo").exit_code == 0
    assert ((repo.path / kept).exists(), repo.git("ls-files", kept)) == (True, "")
    assert ralph("redo").exit_code == 0
    assert (repo.git("status", "--porcelain"), repo.git("ls-files", kept)) == ("", kept)


def test_undo_removes_a_large_file_that_the_iteration_wrote_and_committed(repo, agent, ralph, loop):
    repo.commit({"PRD.md": checklist("One")})
    agent.does("One", runs="truncate -s 12000000 model.bin")
    loop()

    assert (ralph("undo").exit_code, (repo.path / "model.bin").exists()) == (0, False)


def test_undo_after_a_kill_keeps_the_users_files_that_the_agent_committed(repo, agent, ralph):
    repo.commit({"PRD.md": checklist("One"), ".gitignore": ".env\n"})
    repo.write({"dump.bin": LARGE, ".env": "API_KEY=hunter2\n"})
    agent.does("One", runs="mv .env settings.txt", waits=True)
    started = ralph.start("run", "--agent-command", agent.command)
    wait_until(agent.is_waiting)
    started.kill()
    ralph.finish(started)
    wait_until(lambda: ralph.report()["iterations"][0]["commits"])

    assert ralph("undo").exit_code == 0
    assert repo.git("status", "--porcelain") == "?? dump.bin\n?? settings.txt"


def test_a_large_file_that_a_reviewer_commits_stays_on_disk(repo, agent, loop):
    repo.commit({"PRD.md": checklist("One")})
    agent.does("One")
    agent.turn(runs="git add -A; git commit -qm review", says="<score>90</score>")
    smoke = "truncate -s 12000000 model.bin"

    assert loop("--review", "--smoke", smoke).exit_code == 0
    assert ((repo.path / "model.bin").exists(), repo.git("ls-files", "model.bin")) == (True, "")
