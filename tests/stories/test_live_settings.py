"""`set`, edits to the config during a run, and `open`."""

import json

import pytest

from tests.support.stage import checklist, claude_says, wait_until

SESSION = json.dumps({"type": "system", "subtype": "init", "session_id": "abc-1"})


@pytest.fixture
def live(repo, agent, ralph):
    """Starts a run of two tasks, whose first agent waits."""

    def start(*flags):
        repo.commit({"PRD.md": checklist("One", "Two"), "OTHER.md": "Other words."})
        agent.pose_as("claude")
        agent.does("One", waits=True, events=claude_says("Done."))
        agent.does("Two", events=claude_says("Done."))
        run = ralph.start("run", *flags)
        wait_until(agent.is_waiting)
        return run

    return start


def test_settings_apply_from_the_next_iteration_and_are_reported(mode, live, repo, agent, ralph):
    run = live("-n", "1", "-m", "small")
    log = repo.path.parent / "checked"
    changes = {
        "model": "large",
        "prompt_file": "OTHER.md",
        "check": f"touch {log}",
        "max-iterations": "2",
    }

    assert [ralph("set", *change).exit_code for change in changes.items()] == [0] * 4

    agent.release()
    assert ralph.finish(run).exit_code == 0
    first, second = ralph.iterations()
    assert [(it["model"], len(it["checks"])) for it in (first, second)] == [
        ("small", 0),
        ("large", 1),
    ]
    assert "large" in agent.calls[1]["argv"] and agent.prompts[1].startswith("Other words.")
    reported = {change["key"]: change["text"] for change in ralph.report()["changes"]}
    assert (reported["model"], reported["max_iterations"]) == ("large", "2")
    assert "model = large" in ralph("report").out
    assert "--model large" in ralph("run", "--again", "--dry-run").out


def test_another_agent_drops_the_model(live, agent, ralph):
    run = live("-m", "small")
    agent.pose_as("codex")

    assert "model = none" in ralph("set", "agent", "codex").out

    agent.release()
    ralph.finish(run)
    assert [(it["agent"], it["model"]) for it in ralph.iterations()] == [
        ("claude", "small"),
        ("codex", None),
    ]


def test_a_lowered_budget_lets_the_iteration_finish(mode, live, agent, ralph):
    run = live()

    ralph("set", "max_cost", "0.10")
    agent.release()

    assert ralph.finish(run).exit_code == 4
    assert ralph.verdicts() == ["done"]


def test_what_a_run_could_not_use_is_refused_and_changes_nothing(live, agent, ralph):
    run = live("--max-cost", "5")
    agent.pose_as("codex")
    refusals = [
        (("modle", "x"), 2, "Did you mean model?"),
        (("parallel", "2"), 2, "cannot change during a run"),
        (("agent", "hal"), 2, "claude, opencode"),
        (("max_time", "soon"), 2, "a duration"),
        (("fallback", "hal:9000"), 2, ":MODEL"),
        (("agent", "gemini"), 1, "not on PATH"),
        (("agent", "codex"), 1, "--max-cost cannot be kept"),
        (("fallback", "codex"), 1, "--max-cost cannot be kept"),
        (("prompt_file", "MISSING.md"), 1, "MISSING.md"),
        (("check", "no-such-program"), 1, "not on PATH"),
        (("contract", ""), 1, "no prompt of your own"),
    ]

    for words, exit_code, cause in refusals:
        refused = ralph("set", *words)
        assert (refused.exit_code, cause in refused.err) == (exit_code, True), refused

    agent.release()
    assert ralph.finish(run).exit_code == 0
    assert ralph.report()["changes"] == []


def test_an_edit_to_the_config_is_told_and_not_applied(live, repo, agent, ralph):
    run = live()

    repo.write({"ralph-tui.toml": 'model = "large"\nparallel = 2\n'})

    journal = repo.path / ".git/ralph-tui/runs/0001/journal.jsonl"
    wait_until(lambda: "config-edited" in journal.read_text())
    agent.release()
    printed = ralph.finish(run).out
    assert "now has model = large" in printed and "Only a new run can change parallel" in printed
    assert "large" not in agent.calls[1]["argv"]


def test_set_can_save_and_take_off(live, repo, ralph):
    live()

    ralph("set", "escalate", "claude:opus", "--save")
    assert '\nescalate = "claude:opus"' in repo.read("ralph-tui.toml")
    ralph("set", "escalate", "", "--save")

    assert "\nescalate" not in repo.read("ralph-tui.toml")


def test_open_takes_a_running_iteration_over(mode, repo, agent, ralph):
    repo.commit({"PRD.md": checklist("One", "Two"), "shop.py": "old\n"})
    agent.pose_as("claude")
    agent.turn(says_first=SESSION, writes={"half.py": "1"}, waits=True)
    agent.turn(writes={"shop.py": "by hand\n"})
    agent.does("One", "Two", events=claude_says("Done."))
    run = ralph.start("run")
    wait_until(agent.is_waiting)
    wait_until(lambda: any(it["session"] for it in ralph.iterations()))

    opened = ralph("open")

    assert (opened.exit_code, "You changed shop.py." in opened.out) == (0, True), opened
    stopped, interactive = agent.calls
    assert (interactive["argv"], interactive["cwd"]) == (["--resume", "abc-1"], stopped["cwd"])
    ralph.wait_for_state("paused")
    ralph("resume")
    assert ralph.finish(run).exit_code == 0
    assert ralph.verdicts() == ["aborted", "done", "done"]
    assert repo.git("show", "main:shop.py") == "by hand"
    assert "Changed by hand: shop.py" in ralph("report").out


def test_what_the_user_changed_outlasts_an_undo_and_is_snapshotted(repo, agent, ralph):
    repo.commit({"PRD.md": checklist("One")})
    agent.pose_as("claude")
    agent.does("One", says_first=SESSION, events=claude_says("Done."))
    agent.turn(writes={"mine.txt": "by hand"})
    ralph("run")

    assert ralph("open", "1").exit_code == 0

    refs = repo.git("for-each-ref", "--format=%(refname)", "refs/ralph-tui").split()
    assert any("mine.txt" in repo.git("ls-tree", "-r", ref) for ref in refs)
    assert ralph("undo").exit_code == 0 and repo.read("mine.txt") == "by hand"


def test_open_says_why_there_is_nothing_to_open(repo, agent, loop, ralph):
    repo.commit({"PRD.md": checklist("One")})
    assert "No iteration has run yet" in ralph("open").err
    agent.does("One")
    loop()

    assert "no conversation to open" in ralph("open").err
    assert ralph("open", "7").exit_code == 2


def test_a_saved_setting_outlives_a_retry(repo, agent, ralph, mode):
    repo.commit({"plan.md": checklist("One")})
    agent.turn(writes={"wrong.py": "x = 1\n"}, waits=True)
    agent.does("One")
    run = ralph.start("run", "--agent-command", agent.command)
    wait_until(agent.is_waiting)

    ralph("set", "max_iterations", "7", "--save")
    assert ralph("retry").exit_code == 0

    assert ralph.finish(run).exit_code == 0
    assert "max_iterations = 7" in repo.read("ralph-tui.toml")
