"""This code beside the first release, whose source is taken from the project's git history."""

import io
import json
import os
import subprocess
import sys
import tarfile

import pytest

from ralph_tui.control import commands
from ralph_tui.control.client import decode_command
from ralph_tui.journal.jsonl import encode
from tests.support.stage import PROJECT, alive, checklist, wait_until

FIRST_RELEASE = "68249eb"


@pytest.fixture(scope="module")
def released_source(tmp_path_factory):
    archive = subprocess.run(
        ["git", "archive", FIRST_RELEASE, "ralph_tui"], cwd=PROJECT, capture_output=True
    )
    if archive.returncode:
        pytest.skip("needs the project's git history")
    folder = tmp_path_factory.mktemp("release")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(folder, filter="data")
    return folder


@pytest.fixture
def released(released_source, repo, agent):
    """`ralph-tui run` of the first release, with the scripted agent."""
    environment = {**os.environ, "PYTHONPATH": str(released_source)}
    is_released = [sys.executable, "-P", "-c", "import ralph_tui.loop.engine"]
    subprocess.run(is_released, env=environment, check=True)

    def run(*arguments):
        argv = [sys.executable, "-P", "-m", "ralph_tui", "run", "--agent-command", agent.command]
        return subprocess.run([*argv, *arguments], cwd=repo.path, env=environment).returncode

    return run


def test_a_run_that_it_detached_can_be_steered_and_aborted(repo, agent, ralph, released):
    repo.commit({"PRD.md": checklist("One")})
    agent.turn(waits=True)
    released("--detach")
    wait_until(agent.is_waiting)

    assert ralph("status", "--json").json["state"] == "running"
    assert [ralph(*words).exit_code for words in (["note", "Hello"], ["pause"])] == [0, 0]
    assert ralph("status", "--json").json["state"] == "pausing"
    assert ralph("abort").exit_code == 0

    assert not alive(agent.calls[0]["pid"])
    assert ralph.report()["outcome"] == "aborted"


def test_its_iterations_can_be_undone_and_its_run_continued(
    mode, repo, agent, ralph, loop, released
):
    repo.commit({"PRD.md": checklist("One", "Two")})
    agent.does("One")
    agent.turn(writes={"half.py": "1"}, commits=True)
    agent.does("Two")
    assert released("-n", "2") == 4
    first = ralph.iterations()[0]["number"]

    assert ralph("undo", first).exit_code == 0
    assert not (repo.path / "src/one.txt").exists()
    assert ralph("redo").exit_code == 0
    assert loop().exit_code == 0

    assert repo.read("PRD.md") == "- [x] One\n- [x] Two\n"
    assert (repo.read("src/one.txt"), repo.read("half.py")) == ("One\n", "1")


@pytest.mark.parametrize(
    ("command", "released_fields"),
    [
        (commands.Abort(2), {"name": "abort", "number": 2}),
        (commands.ChangeLimit(-1), {"name": "limit", "number": -1}),
        (commands.KillProcess(7), {"name": "kill", "number": 7}),
        (commands.ToggleSkip.on("k", "One"), {"name": "skip", "text": "k", "words": ["One"]}),
        (
            commands.DecideHeldTask(("retry", "k"), "Hi"),
            {"name": "rule", "text": "Hi", "words": ["retry", "k"]},
        ),
        (
            commands.SaveEdit("PRD.md", ("a", "b")),
            {"name": "edited", "text": "PRD.md", "words": ["a", "b"]},
        ),
        (commands.Undo(3, ("docs",)), {"name": "undo", "number": 3, "words": ["docs"]}),
    ],
)
def test_commands_are_spelt_as_it_spelt_them(command, released_fields):
    assert json.loads(encode(command)) == released_fields
    assert (
        decode_command(encode({"number": 0, "text": "", "words": [], **released_fields})) == command
    )
