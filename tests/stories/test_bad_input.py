import pytest

from tests.support.stage import checklist

PLAN = {"PRD.md": checklist("One")}


@pytest.mark.parametrize(
    ("files", "arguments", "exit_code", "words"),
    [
        ({}, [], 1, ["No plan was found", "--plan", "-p"]),
        ({"PRD.md": "Only prose.\n"}, [], 1, ["PRD.md has no tasks"]),
        ({"prd.json": '{"stories": [\n{"title" 1}]}'}, [], 1, ["prd.json", "2"]),
        (PLAN, ["--plan", "gone.md"], 1, ["gone.md"]),
        (PLAN, ["gone.md"], 1, ["Cannot read the prompt", "gone.md"]),
        (PLAN, ["--max-iteration", "3"], 2, ["Did you mean --max-iterations?"]),
        (PLAN, ["-n", "many"], 2, ["whole number", "many"]),
        (PLAN, ["--timeout", "soon"], 2, ["90s"]),
        (PLAN, ["--permissions", "some"], 2, ["edits or all"]),
        (PLAN, ["PROMPT.md", "-p", "text"], 2, ["Keep one"]),
        ({**PLAN, "ralph-tui.toml": "modle = 'x'"}, [], 2, ["ralph-tui.toml", "mean model?"]),
        ({**PLAN, "ralph-tui.toml": "delay = true"}, [], 2, ["ralph-tui.toml", "delay must be"]),
        ({**PLAN, "ralph-tui.toml": "\nmodel = x"}, [], 2, ["not valid TOML", "line 2"]),
        ({**PLAN, "ralph-tui.toml": "[alerts]\nno-progres = false"}, [], 2, ["mean no-progress"]),
    ],
)
def test_it_is_refused_before_anything_is_spent(
    repo, agent, loop, files, arguments, exit_code, words
):
    repo.write(files)
    agent.turn()

    result = loop(*arguments)

    assert (result.exit_code, result.out, agent.calls) == (exit_code, "", [])
    assert [word for word in words if word not in result.err] == []


def test_no_repo(tmp_path, ralph):
    result = ralph("run", cwd=tmp_path / "home")
    assert result.exit_code == 1
    assert "git init" in result.err


@pytest.mark.parametrize("arguments", [[], ["--agent", "codex"], ["--agent-command", "./gone.sh"]])
def test_no_agent(repo, ralph, arguments):
    repo.write(PLAN)
    result = ralph("run", *arguments)
    assert result.exit_code == 1
    assert "on PATH" in result.err


def test_a_misspelt_command(ralph):
    result = ralph("stauts")
    assert result.exit_code == 2
    assert "Did you mean status?" in result.err


@pytest.mark.parametrize("command", ["pause", "resume", "step", "abort", "report"])
def test_nothing_to_steer_or_report(ralph, command):
    result = ralph(command)
    assert result.exit_code == 1
    assert "ralph-tui run" in result.err


def test_tasks_needs_no_git(tmp_path, ralph):
    (tmp_path / "home/todo.MD").write_text("- [x] One\n- [ ] Two\n")
    assert ralph("tasks", "--json", cwd=tmp_path / "home").json == {
        "total": 2,
        "done": 1,
        "tasks": [{"title": "One", "done": True}, {"title": "Two", "done": False}],
    }


def test_a_config_saved_on_windows_is_read_and_flags_win(repo, agent, loop):
    repo.write({**PLAN, "ralph-tui.toml": "max_iterations = 1\r\n".encode("utf-16")})
    agent.turn()
    loop()
    assert len(agent.calls) == 1
    loop("-n", 2)
    assert len(agent.calls) == 3


@pytest.mark.parametrize("flag", ["--agent", "-n", "--timeout", "--max-cost", "--review"])
def test_a_value_that_is_not_utf8_is_a_usage_error(ralph, flag):
    result = ralph("run", f"{flag}=\udcff")
    assert result.exit_code == 2 and "must be" in result.err


def test_a_prompt_that_is_not_utf8_is_taken(repo, loop):
    assert loop("--dry-run", "-p", "Caf\udce9", "--check", "true \udce9").exit_code == 0
