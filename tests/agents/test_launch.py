import os
import subprocess
import tomllib
from pathlib import Path

import pytest

from ralph_tui.agents.base import Request
from ralph_tui.agents.table import AGENTS, agent_for
from ralph_tui.errors import RalphError, UsageError
from tests.support.stage import FIRST_FOUR


def request(prompt="Do it.", **options):
    git_dirs = (Path("/main/.git/worktrees/a"), Path("/main/.git"))
    return Request(Path("/my repo"), git_dirs, prompt, Path("/state/prompt.md"), **options)


@pytest.mark.parametrize("name", FIRST_FOUR)
def test_the_model_and_extra_words_come_last_and_the_prompt_on_stdin(name):
    launch = AGENTS[name].launch(request(model="m", extra=("--x", "a b")))
    assert launch.argv[0] == AGENTS[name].program
    assert launch.argv[-4:] == ("--model", "m", "--x", "a b")
    assert launch.prompt_on_stdin and launch.direct
    assert "Do it." not in launch.argv


@pytest.mark.parametrize(
    ("name", "word"),
    [
        ("claude", "--dangerously-skip-permissions"),
        ("opencode", "--auto"),
        ("codex", "--dangerously-bypass-approvals-and-sandbox"),
        ("gemini", "yolo"),
    ],
)
def test_only_all_turns_the_agents_own_guards_off(name, word):
    assert word not in AGENTS[name].launch(request()).argv
    assert word in AGENTS[name].launch(request(permissions="all")).argv


def test_codex_may_write_to_both_git_directories():
    argv = AGENTS["codex"].launch(request()).argv
    added = [argv[index + 1] for index, word in enumerate(argv) if word == "--add-dir"]
    assert added == ["/main/.git/worktrees/a", "/main/.git"]


@pytest.mark.parametrize("confined", [False, True])
def test_codex_is_told_that_nobody_can_approve(confined):
    assert "approval_policy=never" in AGENTS["codex"].launch(request(confined=confined)).argv


def test_codex_gets_the_variables_for_its_commands_as_toml():
    variables = {"GUARD": "'a=\"b\"' '\\c é🙂'"}
    argv = AGENTS["codex"].launch(request(command_env=variables)).argv
    assert tomllib.loads(argv[-1]) == {"shell_environment_policy": {"set": variables}}


def test_the_users_own_opencode_settings_stand(monkeypatch):
    monkeypatch.setenv("OPENCODE_CONFIG_CONTENT", "{}")
    assert "OPENCODE_CONFIG_CONTENT" not in AGENTS["opencode"].launch(request()).env


@pytest.mark.skipif(os.getuid() != 0, reason="only root is refused")
def test_claude_refuses_all_as_root_outside_a_sandbox(monkeypatch):
    monkeypatch.delenv("IS_SANDBOX", raising=False)
    AGENTS["claude"].check("edits")
    with pytest.raises(RalphError, match="as root"):
        AGENTS["claude"].check("all")
    monkeypatch.setenv("IS_SANDBOX", "1")
    AGENTS["claude"].check("all")


def test_placeholders_are_filled_once_and_stay_one_word():
    prompt = r"it's $(x) {prompt_file} \1"
    launch = agent_for("", "my 'a b' --say={prompt} {prompt_file} {x}").launch(request(prompt))
    assert launch.argv == ("my", "a b", f"--say={prompt}", "/state/prompt.md", "{x}")
    assert not launch.prompt_on_stdin and not launch.direct


def test_a_command_wins_over_a_name_and_reads_stdin_without_a_placeholder():
    agent = agent_for("claude", "./agent --fast")
    assert (agent.name, agent.program) == ("custom", "./agent")
    assert agent.launch(request()).prompt_on_stdin


@pytest.mark.parametrize(("name", "command"), [("", "a 'b"), ("", " "), ("", "''"), ("clod", "")])
def test_a_bad_name_or_command_is_a_usage_error(name, command):
    with pytest.raises(UsageError):
        agent_for(name, command)


@pytest.mark.parametrize("prompt", ["x" * 5_000_000, "a\0b"], ids=["long", "nul"])
def test_a_prompt_that_no_command_line_can_carry(prompt):
    with pytest.raises(RalphError, match="prompt_file"):
        agent_for("", "true {prompt}").launch(request(prompt))


def test_the_longest_prompt_that_is_accepted_does_start():
    launch = agent_for("", "true {prompt}").launch(request("x" * (128 * 1024 - 1)))
    assert subprocess.run(launch.argv).returncode == 0
