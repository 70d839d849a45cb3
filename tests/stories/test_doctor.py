import subprocess
from pathlib import Path

import pytest

from tests.support.stage import alive, checklist, wait_until

NAMES = ["git", "identity", "tree", "config", "agent", "plan", "prompt", "checks"]
PLAN = {"PRD.md": checklist("One")}


@pytest.fixture
def doctor(ralph, agent):
    return lambda *arguments: ralph("doctor", "--agent-command", agent.command, *arguments)


def items(result):
    return {item["name"]: item for item in result.json["items"]}


def blocking(result):
    return [name for name, item in items(result).items() if item["blocks"]]


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_it_warns_spends_nothing_and_writes_nothing(repo, agent, doctor):
    repo.commit({"PRD.md": checklist("Fix bugs", "Add \x1b]0;x\x07login", "Add \x1b]0;x\x07login")})
    repo.write({"Cargo.toml": ""})
    before = files(repo.path)
    result = doctor()
    assert result.exit_code == 0
    for words in ("0 of 3 tasks done", "vague", "duplicate", "--check 'cargo test'", "3 warnings"):
        assert words in result.out
    assert "\x1b" not in result.out
    assert files(repo.path) == before
    assert agent.calls == []


def test_it_goes_on_past_a_missing_repo(ralph, home):
    (home / ".gitconfig").write_text("[user]\nuseConfigOnly = true\n")
    result = ralph("doctor", "-C", home, "--json", "--try")
    assert (result.exit_code, result.json["ready"]) == (1, False)
    assert list(items(result)) == NAMES
    assert blocking(result) == ["git", "agent", "plan"]
    assert "user.email" in items(result)["identity"]["mend"]


@pytest.mark.parametrize(
    ("written", "arguments", "blocks"),
    [
        (PLAN, ["--check", "A=1 true && exit 0"], []),
        (PLAN, ["--check", "no-such-tool || true"], []),
        (PLAN, ["--check", "./later.sh"], []),
        (PLAN, ["--check", "cd . && no-such-tool -q"], ["checks"]),
        (PLAN, ["--plan", "gone.md", "--prompt-file", "gone.txt"], ["plan", "prompt"]),
        ({**PLAN, "PROMPT.md": " "}, [], ["prompt"]),
        ({"PRD.md": "Prose."}, [], ["plan"]),
        ({**PLAN, "ralph-tui.toml": "pr = true"}, [], []),
        (PLAN, ["--no-merge"], ["config"]),
        (PLAN, ["--review", "--review-prompt", "gone.md"], ["config"]),
        ({"PROMPT.md": "Work."}, [], []),
        ({"PROMPT.md": "Work."}, ["--contract", "tdd"], ["plan"]),
    ],
)
def test_it_agrees_with_run(repo, agent, doctor, loop, written, arguments, blocks):
    repo.commit(written)
    agent.turn(says="Hello.")
    result = doctor("--json", *arguments)
    assert (blocking(result), result.exit_code) == (blocks, 1 if blocks else 0)
    assert bool(loop("--dry-run", *arguments).err) == bool(blocks)
    loop("-n", "1", *arguments)
    assert bool(agent.calls) == (not blocks)


CYCLE = checklist("T001 Cart (depends on T002)", "T002 Pay (depends on T001)")


@pytest.mark.parametrize(
    ("plan", "change", "mode", "blocked"),
    [
        (PLAN["PRD.md"], "git rev-parse HEAD > .git/MERGE_HEAD", [], "tree"),
        (PLAN["PRD.md"], "git checkout -q --detach", ["--review"], "tree"),
        (PLAN["PRD.md"], "mkdir .git/ralph-tui; touch mine.txt", ["--review"], "tree"),
        (PLAN["PRD.md"], "echo '- [ ] Two' >> PRD.md", ["--parallel", "2"], "tree"),
        (CYCLE, "true", ["--parallel", "2"], "plan"),
    ],
)
def test_it_gives_the_engines_reason(repo, agent, doctor, loop, plan, change, mode, blocked):
    repo.commit({"PRD.md": plan})
    subprocess.run(change, shell=True, cwd=repo.path, check=True)

    examined = doctor("--json", *mode)
    dry_run = loop("--dry-run", *mode)
    refused = loop("--json", *mode)

    assert (blocking(examined), examined.exit_code) == ([blocked], 1)
    reason = items(examined)[blocked]["detail"]
    assert reason in dry_run.err and reason in refused.err
    assert (refused.exit_code, agent.calls) == (1, [])
    assert '"run-started"' in refused.out and '"run-ended"' in refused.out


def test_a_bad_config_key_is_a_usage_error(repo, doctor):
    repo.commit({"ralph-tui.toml": "max_iteration = 3\n"})
    result = doctor()
    assert result.exit_code == 2
    assert "Did you mean max_iterations?" in result.err


def test_a_live_run_blocks(repo, agent, ralph, doctor):
    repo.commit(PLAN)
    agent.turn(waits=True)
    ralph.start("run", "--agent-command", agent.command)
    wait_until(agent.is_waiting)
    assert blocking(doctor("--json")) == ["run"]


def test_a_known_agent_tells_its_version(agent, ralph):
    agent.turn(says="codex-cli 1.2.3")
    agent.pose_as("codex")
    assert "codex, version 1.2.3" in ralph("doctor").out
    assert [call["argv"] for call in agent.calls] == [["--version"]]


def test_a_trial_cannot_change_the_repo(repo, agent, ralph, monkeypatch):
    repo.commit({**PLAN, "agent.sh": f"exec {agent.command}\n"})
    agent.turn(writes={"PRD.md": "gone"}, commits=True, says="ready")
    before = files(repo.path)
    monkeypatch.setenv("GIT_DIR", str(repo.path / ".git"))
    result = ralph("doctor", "--try", "--json", "--agent-command", "sh agent.sh")
    assert (result.exit_code, items(result)["login"]["status"]) == (0, "found")
    assert files(repo.path) == before
    assert not Path(agent.calls[0]["cwd"]).exists()


@pytest.mark.parametrize(
    ("turn", "said"),
    [({"complains": "Error: Invalid API key", "exits": 1}, "log in"), ({}, "without an answer")],
)
def test_a_failed_trial_says_why(repo, agent, doctor, turn, said):
    repo.commit(PLAN)
    agent.turn(**turn)
    result = doctor("--try")
    assert result.exit_code == 1
    assert said in result.out


def test_a_trial_that_hangs_is_ended(repo, agent, doctor):
    repo.commit(PLAN)
    agent.turn(waits=True)
    assert "no answer in 2s" in doctor("--try", "--timeout", "2").out
    assert not any(alive(call["pid"]) for call in agent.calls)


def test_it_takes_the_words_of_run_and_blames_the_right_item(repo, doctor):
    repo.commit({"PROMPT.md": "Work"})
    assert doctor("PROMPT.md", 20).exit_code == 0
    assert "Fix: plan." in doctor("--review").out
    repo.commit({"PRD.md": "- [ ] One\n"})
    repo.write({"mine.txt": ""})
    assert (doctor().exit_code, doctor("--review").exit_code) == (0, 1)
    repo.write({".git/MERGE_HEAD": repo.git("rev-parse", "HEAD")})
    assert "A merge is in progress" in doctor().out
