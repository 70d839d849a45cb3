"""`init`, and the welcome screen that takes the same steps."""

import json
import tomllib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ralph_tui.config.load import read_config
from ralph_tui.config.save import config_text
from ralph_tui.git.repo import Repo
from ralph_tui.plans.read import read_plan
from ralph_tui.project.starters import is_starter
from tests.support.stage import RALPH, GitRepo, Ralph, checklist
from tests.support.terminal import Terminal


@pytest.fixture
def empty(tmp_path, home):
    (tmp_path / "new").mkdir()
    ralph = Ralph(tmp_path / "new")
    yield ralph
    ralph.close()


def files(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def config(folder):
    return tomllib.loads((folder / "ralph-tui.toml").read_text("utf-8-sig"))


def test_from_an_empty_folder_and_a_goal_to_a_bare_run(empty, agent):
    agent.turn(writes={"PRD.md": checklist("Count words")})
    agent.turn(writes={"wc.py": "n = 1\n"}, ticks="Count words", plan="PRD.md", commits=True)
    words = ("init", "--yes", "--goal", "a word counter", "--agent-command", agent.command)

    first = empty(*words, "--contract", "tdd", "--timeout", "45m")
    made = files(empty.directory)
    again = empty(*words, "--contract", "tdd", "--timeout", "45m")

    assert (first.exit_code, again.exit_code) == (0, 0)
    assert "Dry run" in first.out and "Ready." in first.out
    assert "Nothing was changed." in again.out and files(empty.directory) == made
    assert len(agent.calls) == 1 and "a word counter" in agent.prompts[0]
    assert set(made) == {"PRD.md", "PROMPT.md", "AGENTS.md", "ralph-tui.toml"}
    assert GitRepo(empty.directory).git("status", "--porcelain") == ""
    assert empty("run").exit_code == 0
    assert "Write a test for it first" in agent.prompts[1]


@pytest.mark.parametrize("plan", ["PRD.md", "prd.json", "issues/", "plans/tasks.yaml"])
def test_with_no_agent_the_goal_is_kept_in_a_starter_with_no_tasks(empty, plan):
    result = empty("init", "--yes", "--plan", plan, "--goal", 'a "shop"\n- [ ] for tea')

    assert result.exit_code == 0
    assert "No coding agent" in result.out and "has no tasks yet" in result.out
    assert is_starter(read_plan(empty.directory / plan))
    assert config(empty.directory) == {"plan": plan.rstrip("/")}
    assert GitRepo(empty.directory).git("grep", "-l", "for tea").startswith(plan)


def test_the_users_files_are_neither_changed_nor_committed(repo, ralph, agent, tmp_path):
    agent.pose_as("claude")
    repo.commit({"prd.md": "# What we want\n\nTea.\n", "claude.md": "Mine.\n", "app.py": "1"})
    repo.write({"app.py": "2", "staged.txt": "s", "loose.txt": "l", ".git/info/exclude": "*.toml"})
    repo.git("add", "staged.txt")
    (repo.path / "Prompt.md").symlink_to(tmp_path / "nowhere")
    before, status = files(repo.path), repo.git("status", "--porcelain")

    assert ralph("init", "--yes").exit_code == 0

    after = files(repo.path)
    assert after.items() >= before.items() and not (tmp_path / "nowhere").exists()
    assert after.keys() - before.keys() == {"IMPLEMENTATION_PLAN.md", "ralph-tui.toml"}
    assert repo.git("show", "--name-only", "--format=") == "IMPLEMENTATION_PLAN.md"
    assert repo.git("status", "--porcelain") == status


def test_a_config_gains_only_the_keys_that_it_lacks(repo, ralph, agent):
    agent.pose_as("claude")
    head, table = 'agent = "claude" # mine\r\nmax_iterations = 3\r\n', "[alerts]\r\nsilent = false"
    repo.commit({"PRD.md": checklist("One"), "ralph-tui.toml": head + table})

    result = ralph("init", "--yes", "-n", "7", "--agent-command", "cat", "--check", "true")

    text = (repo.path / "ralph-tui.toml").read_bytes().decode()
    assert text.startswith(head) and text.endswith(table)
    assert config(repo.path).keys() == {"agent", "max_iterations", "check", "alerts"}
    assert "keeps max_iterations = 3" in result.out and 'keeps agent = "claude"' in result.out
    assert repo.git("status", "--porcelain") == "M ralph-tui.toml"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_config_keeps_its_encoding_and_line_ends(repo, ralph, encoding):
    old = "# Café\r\nreview = false\r\n".encode(encoding)
    repo.commit({"PRD.md": checklist("One"), "ralph-tui.toml": old})

    result = ralph("init", "--yes", "--delay", "0.00001", "--timeout", "45m", "--review")

    new = (repo.path / "ralph-tui.toml").read_bytes()
    assert new.startswith(old) and "\n" not in new.decode(encoding).replace("\r\n", "")
    assert read_config(repo.path) == {"review": None, "delay": 0.00001, "timeout": 2700}
    assert "keeps review = false" in result.out


def test_the_projects_check_is_saved_and_told_to_the_agent(repo, ralph, agent):
    agent.pose_as("gemini")
    repo.commit({"PRD.md": checklist("One"), "gradlew": "#!/bin/sh\n"})
    (repo.path / "gradlew").chmod(0o755)

    ralph("init", "--yes")

    assert config(repo.path) == {"agent": "gemini", "check": ["./gradlew test"]}
    assert "./gradlew test" in repo.read("GEMINI.md") and "./gradlew test" in repo.read("PROMPT.md")


def test_specs_are_planned_and_a_failed_planner_can_be_tried_again(repo, ralph, agent):
    repo.commit({"specs/tea.md": "Sell tea.\n"})
    agent.turn(says="No.")
    words = ("init", "--yes", "--plan", "prd.json", "--agent-command", agent.command)

    failed = ralph(*words)
    for _ in agent.calls:
        agent.turn(writes={"prd.json": json.dumps([{"title": "Tea", "passes": False}])})

    assert failed.exit_code != 0 and "ralph-tui plan" in failed.out
    assert ralph("init", "--yes").exit_code == 0
    assert ralph("tasks", "--json").json["total"] == 1


def test_a_plan_that_git_will_not_commit_is_kept_and_reported(repo, ralph, agent):
    repo.git("config", "commit.gpgsign", "true")
    repo.git("config", "gpg.program", "false")
    agent.turn(writes={"PRD.md": checklist("Count words")})

    result = ralph("init", "--yes", "--goal", "a word counter", "--agent-command", agent.command)

    assert result.exit_code == 0
    assert "The plan is not committed: " in result.err
    assert "?? PRD.md" in repo.git("status", "--porcelain")


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.text())
def test_any_text_is_saved_as_valid_toml(text):
    saved = tomllib.loads(config_text({"prompt": text + "\x7f\x1b", "check": (text,)}))
    assert saved == {"prompt": text + "\x7f\x1b", "check": [text]}


@pytest.mark.parametrize(
    ("words", "reason"),
    [
        ((), "--yes"),
        (("--yes", "--plan", "../PRD.md"), "outside"),
        (("--yes", "--model", "\udcff"), "UTF-8"),
    ],
)
def test_bad_input_creates_nothing(empty, words, reason):
    result = empty("init", *words)
    assert result.exit_code == 2 and reason in result.err
    assert list(empty.directory.iterdir()) == []


def test_no_repo_is_started_in_the_home_folder(empty, home):
    assert empty("init", "--yes", "-C", home).exit_code == 1
    assert not (home / ".git").exists()


@pytest.mark.parametrize("key", ["\x03", "\x04"])
def test_leaving_at_a_question_changes_nothing(empty, key):
    with Terminal([*RALPH, "init"], cwd=empty.directory) as terminal:
        for question, answer in (("Goal:", "\n"), ("repository here?", "\n"), ("edit? [Y/n]", key)):
            terminal.wait_for(question)
            terminal.press(answer)
        assert terminal.exit_code() == 130
        assert "Nothing was changed" in terminal.text
    assert list(empty.directory.iterdir()) == []


def test_the_answers_decide_what_is_made(empty, agent, home):
    (home / ".gitconfig").write_text("[user]\nuseConfigOnly = true\n")
    agent.pose_as("claude")
    agent.pose_as("codex")
    answers = {"Goal:": "", "here?": "y", "only?": "", "Name:": "Ann", "Email:": "a@example.com"}
    answers |= {"[claude]": "codex", "edit?": "n", "commands?": "", "yet?": "", "toml?": ""}
    with Terminal([*RALPH, "init"], cwd=empty.directory) as terminal:
        for question, answer in (answers | {"yours?": ""}).items():
            terminal.wait_for(question)
            terminal.press(answer + "\n")
        assert terminal.exit_code() == 0
    assert set(files(empty.directory)) == {"PRD.md", "AGENTS.md", "ralph-tui.toml"}
    assert GitRepo(empty.directory).git("log", "--format=%an %ae") == "Ann a@example.com"
    assert agent.calls == []


def test_the_welcome_leads_from_a_goal_to_a_first_iteration(empty, agent):
    agent.turn(writes={"PRD.md": checklist("Count words")})
    agent.turn(writes={"wc.py": "n = 1\n"}, ticks="Count words", plan="PRD.md", commits=True)
    argv = [*RALPH, "--agent-command", agent.command]
    with Terminal(argv, cwd=empty.directory, size=(80, 24)) as terminal:
        terminal.wait_for("spends nothing")
        terminal.press("a [/b] counter")
        terminal.wait_for("which spends tokens")
        assert list(empty.directory.iterdir()) == []
        terminal.press("\r")
        terminal.wait_for("PLAN READY")
        assert Repo.open(empty.directory).run("status", "--short") == ""
        terminal.press(" ")
        terminal.wait_for("Press space to start")
        terminal.press("s")
        terminal.wait_for("1/1 tasks")
        empty.wait_for_state("idle", 2)
    assert "a [/b] counter" in agent.prompts[0]
    assert empty.verdicts() == ["done"]


def test_the_welcome_honours_the_agent_and_the_ticks(repo, agent):
    agent.pose_as("claude")
    agent.pose_as("gemini")
    with Terminal(RALPH, cwd=repo.path) as terminal:
        steps = [("CLAUDE.md", "\t"), ("● claude", "l"), ("GEMINI.md", "\t "), ("[ ] Prompt", "\r")]
        for text, keys in [*steps, ("PRD.md has no tasks yet", "q")]:
            terminal.wait_for(text)
            terminal.press(keys)
        assert terminal.exit_code() == 0
    assert set(files(repo.path)) == {"PRD.md", "GEMINI.md", "ralph-tui.toml"}
    assert config(repo.path)["agent"] == "gemini" and agent.calls == []


@pytest.mark.parametrize("key", ["\x03", "\x1b"])
def test_leaving_the_welcome_changes_nothing(empty, key):
    with Terminal(RALPH, cwd=empty.directory) as terminal:
        terminal.wait_for("none is on PATH")
        terminal.press(key)
        assert terminal.exit_code() == 0
    assert list(empty.directory.iterdir()) == []
