import json
import os
import re
import shutil
import subprocess

import pytest

from ralph_tui.demo import agent
from ralph_tui.demo.stage import prepare_demo
from ralph_tui.errors import RalphError
from ralph_tui.prompts.compose import with_sections

NUDGED = with_sections("Work.", ["Nothing has changed."])


@pytest.fixture
def root(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", os.environ["PATH"])  # so that it is put back
    return tmp_path / "a demo's repo"


def git(root, *words):
    return subprocess.check_output(["git", *words], cwd=root, text=True).splitlines()


def turn(prompt="Work."):
    """The final message of one run of the agent."""
    stream = subprocess.check_output(["claude", "-p"], input=prompt, text=True)
    return json.loads(stream.splitlines()[-1])["result"]


def ticks(root):
    return (root / "PRD.md").read_text().count("[x]")


def program(path, body):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)


def test_the_demo_tells_its_story_to_the_end(ralph, monkeypatch):
    monkeypatch.setenv("RALPH_DEMO_PACE", "0")
    result = ralph("demo", "--json")
    events = [json.loads(line) for line in result.out.splitlines()]
    ended = [event for event in events if event["event"] == "iteration-ended"]
    alerts = [event["alert"] for event in events if event["event"] == "alert-raised"]
    assert [end["verdict"] for end in ended] == ["done"] * 4 + ["idle"] * 2 + ["done"] * 3
    assert [len(end["commits"]) for end in ended] == [1] * 4 + [0] * 2 + [1] * 3
    assert sorted((alert["kind"], alert["level"]) for alert in alerts) == [
        ("false-completion", "warning"),
        ("no-progress", "warning"),
    ]
    assert (result.exit_code, events[-1]["outcome"]) == (0, "complete")


def test_the_review_demo_scores_low_then_fixes_and_merges(ralph, monkeypatch):
    monkeypatch.setenv("RALPH_DEMO_PACE", "0")
    result = ralph("demo", "--review")
    assert re.findall(r"review: score (\d+)", result.out) == ["91", "48", "93", "88", "82"]
    assert "Refuse change that the coins cannot make" in result.out
    assert (result.exit_code, result.out.count(": merged into demo")) == (0, 4)


def test_a_held_task_closes_nothing_and_its_summary_names_no_key(ralph, monkeypatch):
    monkeypatch.setenv("RALPH_DEMO_PACE", "0")
    result = ralph("demo", "--review", "95")
    assert result.exit_code == 3
    assert "0 tasks closed, 4 open" in result.out and "branch kept" in result.out
    assert not re.search(r" \((\w|space)\)", result.out.partition("Stuck:")[2])


def test_the_stall_lasts_until_the_loop_speaks(root):
    prepare_demo(root, pace=0)
    for _ in range(5):
        assert agent.SENTINEL not in turn()
    assert turn().endswith(agent.SENTINEL)
    assert turn().endswith(agent.SENTINEL)
    assert ticks(root) == 4
    turn(NUDGED)
    assert ticks(root) == 5


def test_the_failing_test_is_real_and_is_fixed(root):
    prepare_demo(root, pace=0)
    for _ in range(3):
        turn()
    stream = subprocess.check_output(["claude", "-p"], input="", text=True)
    assert "AssertionError: Refused not raised" in stream
    assert "is sold out" in "".join(git(root, "show", "HEAD"))


def test_work_that_an_abort_left_is_finished_and_not_repeated(root):
    prepare_demo(root, pace=0)
    task = agent.read_story()["tasks"][0]
    with (root / task["file"]).open("a") as file:
        file.write(task["code"])
    turn()
    assert (root / task["file"]).read_text().count("def format_price") == 1
    assert (ticks(root), git(root, "status", "--porcelain")) == (1, [])


def test_a_task_is_not_ticked_while_tests_really_fail(root):
    prepare_demo(root, pace=0)
    (root / "tests/test_broken.py").write_text("raise ValueError\n")
    assert "stays open" in turn()
    assert ticks(root) == 0


def test_a_real_claude_is_out_of_reach_even_without_the_script(root, tmp_path, monkeypatch):
    program(tmp_path / "bin/claude", "exit 9")
    program(tmp_path / "bin/neighbour", "echo here")
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=os.pathsep)
    prepare_demo(root, pace=0)
    assert shutil.which("claude").startswith(str(root))
    os.remove(shutil.which("claude"))
    assert shutil.which("claude") is None
    assert subprocess.check_output(["neighbour"]) == b"here\n"


def test_the_users_git_settings_do_not_reach_it(root, tmp_path, monkeypatch):
    home = tmp_path / "home"
    home.mkdir()
    program(home / "hooks/pre-commit", "exit 1")
    (home / "ignore").write_text("*.py\n")
    (home / ".gitconfig").write_text(
        f"[core]\nhooksPath={home}/hooks\nexcludesFile={home}/ignore\n"
        f"[commit]\ngpgSign=true\n[gpg]\nprogram=false\n[init]\ntemplateDir={home}\n"
    )
    with monkeypatch.context() as patch:
        patch.setenv("HOME", str(home))
        patch.setenv("GIT_DIR", str(tmp_path / "other.git"))
        prepare_demo(root, pace=0)
        turn()
    assert git(root, "log", "--format=%an") == ["Demo Agent"] * 2
    assert "tests/test_prices.py" in git(root, "ls-files")
    assert not (tmp_path / "other.git").exists()


def test_a_directory_in_use_is_left_alone(root):
    root.mkdir()
    (root / "PRD.md").write_text("mine")
    with pytest.raises(RalphError, match="not empty"):
        prepare_demo(root)
    assert [path.read_text() for path in root.iterdir()] == ["mine"]


@pytest.mark.parametrize("pace", [-1, float("nan"), float("inf")])
def test_a_senseless_pace_is_refused(root, pace):
    with pytest.raises(RalphError, match="pace"):
        prepare_demo(root, pace)


def test_lanes_merge_every_task_and_leave_nothing_behind(ralph, tmp_path, monkeypatch):
    monkeypatch.setenv("RALPH_DEMO_PACE", "0")
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "own-state"))
    lines = ralph("demo", "--parallel", "3", "--review", "--headless").out.splitlines()
    assert any(line.startswith("  Lanes: 4 merged") for line in lines)
    assert all(line.startswith(("[lane ", "[checks]")) for line in lines if "│" in line)
    assert any(line.startswith("[lane 3] #") for line in lines)
    assert not (tmp_path / "own-state").exists()
