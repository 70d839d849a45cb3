"""Where a run works and with which settings: sub-folders, --again and the user's defaults."""

import pytest

from tests.support.stage import checklist, claude_says, wait_until

PACKAGE = "packages/mailer"


@pytest.fixture
def monorepo(repo):
    repo.commit({"TODO.md": checklist("Theirs"), f"{PACKAGE}/PRD.md": checklist("Retry")})
    return repo


def test_a_package_runs_its_own_plan_where_it_is(mode, monorepo, agent, ralph):
    monorepo.commit({f"{PACKAGE}/ralph-tui.toml": 'check = ["test -f PRD.md"]'})
    agent.does("Retry")

    result = ralph("run", "-C", PACKAGE, "--agent-command", agent.command)

    assert result.exit_code == 0
    assert f"folder: {PACKAGE}" in result.out
    assert agent.calls[0]["cwd"].endswith(PACKAGE)
    assert "Read PRD.md" in agent.prompts[0]
    assert "[x] Retry" in monorepo.read(f"{PACKAGE}/PRD.md")
    assert "[ ] Theirs" in monorepo.read("TODO.md")
    assert ("pass mark" in result.out, "lanes:" in result.out) == (mode == "gate", mode == "lanes")


def test_a_package_keeps_the_roots_limits_but_not_its_work(monorepo, agent, ralph):
    agent.pose_as("claude")
    monorepo.commit({"ralph-tui.toml": 'plan = "TODO.md"\nmax_cost = 3\ncheck = ["make"]'})
    shown = ralph("run", "--dry-run", "-C", PACKAGE).out
    assert f"{PACKAGE}/PRD.md" in shown
    assert "$3.00 [from ralph-tui.toml]" in shown
    assert "The checks in the root's ralph-tui.toml are not run" in shown
    assert f"--add-dir={monorepo.path}" in shown


@pytest.mark.parametrize(
    ("files", "start", "words", "told"),
    [
        ({"src/a.py": ""}, "src", [], []),
        ({"ralph/PROMPT.md": "Do TODO.md"}, "ralph", [], []),
        ({"specs/1/tasks.md": "- [x] A", "specs/1/plan.md": "- [x] B"}, "specs/1", [], []),
        ({}, PACKAGE, ["--plan", "../../TODO.md"], []),
        ({f"{PACKAGE}/src/a.py": ""}, f"{PACKAGE}/src", [], ["directory"]),
    ],
)
def test_a_folder_with_nothing_of_its_own_runs_the_roots(
    files, start, words, told, monorepo, ralph
):
    monorepo.write(files)
    setup = ralph("doctor", "--json", "-C", start, *words).json["setup"]
    assert (setup["directory"], setup["plan"]) == (".", "TODO.md")
    assert [entry["what"] for entry in setup["not_followed"]] == told


def test_init_and_signs_stay_in_the_package(monorepo, agent, ralph):
    agent.pose_as("claude")
    assert ralph("init", "--yes", "-C", PACKAGE).exit_code == 0
    ralph("note", "--sign", "Use tabs.", "-C", PACKAGE)
    assert "Read PRD.md" in monorepo.git("show", f"HEAD:{PACKAGE}/PROMPT.md")
    assert "Use tabs." in monorepo.read(f"{PACKAGE}/CLAUDE.md")
    assert sorted(path.name for path in monorepo.path.glob("*.*")) == [".git", "TODO.md"]


def test_again_repeats_the_flags_and_the_folder(mode, monorepo, agent, ralph):
    plan = "- [ ] T1 A\n- [ ] T2 B (after T1)\n- [ ] T3 C (after T2)\n- [ ] T4 D (after T3)\n"
    monorepo.commit({f"{PACKAGE}/PRD.md": plan, f"{PACKAGE}/mine.md": "Do PRD.md my way."})
    for title in ("T1 A", "T2 B", "T3 C", "T4 D"):
        agent.does(title)
    assert "no earlier run" in ralph("run", "--again").err
    words = ("--agent-command", agent.command, "--check", "true", "--max-time", "1h")

    assert ralph("run", "-C", PACKAGE, "mine.md", 1, *words).exit_code == 4
    assert ralph("run", "--again").exit_code == 4
    assert len(agent.prompts) == 2
    assert "1h00m" in ralph("run", "--again", "--dry-run").out
    monorepo.commit({"web/TODO.md": checklist("Style")})
    elsewhere = ralph("run", "--again", "--dry-run", "-C", "web").out
    assert ("web/TODO.md" in elsewhere, "1h00m" in elsewhere, "my way" in elsewhere) == (1, 1, 0)
    assert ralph("run", "--again", "-n", 2).exit_code == 0
    assert all(prompt.startswith("Do PRD.md my way.") for prompt in agent.prompts)


@pytest.mark.parametrize("name", ["ralph-tui.toml", "config.toml"])
def test_the_users_defaults_are_below_all_that_the_repo_says(
    name, repo, agent, ralph, tmp_path, monkeypatch
):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    defaults = tmp_path / "ralph-tui" / name
    defaults.parent.mkdir()
    defaults.write_text('agent = "codex"\nmodel = "o3"\ncontract = "tdd"\nmax_time = "2h"\n')
    agent.pose_as("claude")
    agent.pose_as("codex")
    repo.commit({"PRD.md": checklist("One")})

    def facts():
        setup = ralph("doctor", "--json").json["setup"]
        return setup["agent"], setup["model"], setup["prompt"][:7]

    assert facts() == ("codex", "o3", "You are")
    assert "tdd contract, on stdin [from your user config]" in ralph("run", "--dry-run").out
    repo.write({"PROMPT.md": "Do more."})
    assert facts() == ("codex", "o3", "Do more")
    repo.write({"ralph.sh": 'claude -p "Do less."'})
    assert facts() == ("claude", None, "Do less")
    assert "2h00m [from your user config]" in ralph("run", "--dry-run").out

    defaults.write_text("max_costs = 1")
    result = ralph("run")
    assert result.exit_code == 2
    assert f"{defaults}: unknown key max_costs" in result.err


def test_the_config_of_the_npm_package_is_not_ours(repo, agent, ralph, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    (tmp_path / "ralph-tui").mkdir()
    (tmp_path / "ralph-tui/config.toml").write_text('configVersion = "2.1"\nagent = "droid"')
    agent.pose_as("claude")
    repo.commit({"PRD.md": checklist("One")})
    assert ralph("doctor").exit_code == 0


def test_a_key_that_would_bill_is_named_and_never_shown(repo, agent, ralph, monkeypatch):
    agent.pose_as("claude")
    agent.pose_as("codex")
    repo.commit({"PRD.md": checklist("One")})
    assert "ANTHROPIC_API_KEY" not in ralph("doctor").out
    monkeypatch.setenv("ANTHROPIC_API_KEY", "sk-hunter2")
    for shown in (ralph("doctor").out, ralph("doctor", "--json").out):
        assert "ANTHROPIC_API_KEY is set" in shown
        assert "hunter2" not in shown
    assert "ANTHROPIC_API_KEY" not in ralph("doctor", "--agent", "codex").out


def test_doctor_names_what_an_aborted_iteration_left(mode, repo, agent, ralph):
    agent.pose_as("claude")
    repo.commit({"PRD.md": checklist("One")})
    agent.turn(writes={"src/half.py": "1"}, waits=True, events=claude_says("Ok"))
    run = ralph.start("run")
    wait_until(agent.is_waiting)
    ralph("abort")
    ralph.finish(run)

    assert "Iteration 1 was aborted, and left src/half.py" in ralph("doctor").out
