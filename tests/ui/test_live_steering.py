"""The keys that steer a live run: tell it now, retry, take over, settings and limits."""

import json

from tests.support.stage import checklist, claude_says

SESSION = json.dumps({"type": "system", "subtype": "init", "session_id": "abc-1"})
AS_CLAUDE = {"agent_command": "", "agent": "claude"}


async def test_a_note_shows_where_it_arrived(repo, agent, dashboard):
    repo.commit({"PRD.md": checklist("One")})
    agent.turn(says_first="Before", waits=True)
    agent.does("One", says="After")
    async with dashboard() as user:
        await user.press("space")
        await user.sees("Before")

        await user.press("i")
        await user.sees("● Now")
        await user.press(*"[b]tabs", "enter")

        await user.sees("COMPLETE", "After")
        output = user.text("OutputPane")
        assert output.index("Before") < output.index("» You: [b]tabs") < output.index("After")


async def test_retry_can_keep_the_changes(repo, agent, ralph, dashboard):
    repo.commit({"PRD.md": checklist("One")})
    agent.turn(says_first="Before", writes={"half.py": "1"}, waits=True)
    agent.does("One")
    async with dashboard() as user:
        await user.press("space")
        await user.until(agent.is_waiting)
        await user.sees("Before")

        await user.press("R", "tab", *"again", "enter")

        await user.sees("COMPLETE")
    assert ralph.verdicts() == ["aborted", "done"]
    assert "again" in agent.prompts[1] and repo.read("half.py") == "1"


async def test_going_on_after_an_abort_keeps_iterations_spend_and_settings(
    repo, agent, ralph, dashboard
):
    repo.commit({"PRD.md": checklist("One", "Two")})
    agent.pose_as("claude")
    agent.does("One", events=claude_says("Done."))
    agent.turn(waits=True)
    agent.does("Two", events=claude_says("Done."))
    async with dashboard(size=(160, 45), **AS_CLAUDE) as user:
        await user.press("space")
        await user.until(lambda: agent.is_waiting(1))
        ralph("set", "model", "large")
        await user.press("x")
        await user.sees("ABORTED")

        await user.press("space")

        await user.sees("COMPLETE", "$0.50 in all")
        await user.sees("#1", "#2", "#3", pane="IterationsPane")
    assert "large" in agent.calls[2]["argv"]


async def test_taking_over_asks_before_it_stops_the_agent(repo, agent, ralph, dashboard):
    repo.commit({"PRD.md": checklist("One")})
    agent.pose_as("claude")
    (repo.path.parent / "bin/claude").write_text(
        f'#!/bin/sh\n[ "$1" = --resume ] && exec touch "opened-$2"\nexec {agent.command} "$@"\n'
    )
    agent.turn(says_first=SESSION, waits=True)
    async with dashboard(**AS_CLAUDE) as user:
        await user.press("space")
        await user.until(lambda: any(each.session for each in user.app.view.run.iterations))

        await user.press("O")
        await user.sees("#1 is running, and will be stopped")
        await user.press("enter")

        await user.sees("PAUSED", "You changed opened-abc-1.")
    assert ralph.verdicts() == ["aborted"]


async def test_a_shell_opens_in_the_work_tree(repo, dashboard, tmp_path, monkeypatch):
    repo.commit({"PRD.md": checklist("One")})
    (tmp_path / "shell").write_text("#!/bin/sh\necho 1 >mine.txt\n")
    (tmp_path / "shell").chmod(0o755)
    monkeypatch.setenv("SHELL", str(tmp_path / "shell"))
    async with dashboard() as user:
        await user.press("exclamation_mark")

        await user.sees("You changed mine.txt.")


async def test_a_shell_opens_in_the_lane_that_is_shown(repo, agent, dashboard):
    repo.commit({"PRD.md": checklist("One")})
    agent.turn(says_first="At work.", waits=True)
    async with dashboard(parallel=1) as user:
        await user.press("space")
        await user.sees("At work.")

        await user.press("exclamation_mark")

        await user.sees("#1 is running")


async def test_the_settings_dialog_keeps_a_refused_value_and_can_save(repo, agent, dashboard):
    repo.commit({"PRD.md": checklist("One")})
    agent.pose_as("claude")
    async with dashboard(size=(80, 24), agent_command="") as user:
        await user.press("comma")
        await user.sees("for the next run", "● claude")

        await user.press("right", "enter")
        await user.sees("opencode is not on PATH")
        await user.press("left", "tab", *"large", "up", "up", *"8x", "enter")
        await user.sees("must be a duration")
        await user.press("backspace", "h", "ctrl+s")

        await user.sees("claude · large", "8h00m", pane="ReadyPane")
    assert 'model = "large"' in repo.read("ralph-tui.toml")


async def test_the_settings_dialog_changes_a_live_run(repo, agent, ralph, dashboard):
    repo.commit({"PRD.md": checklist("One", "Two")})
    agent.does("One", waits=True)
    agent.does("Two")
    async with dashboard() as user:
        await user.press("space")
        await user.sees("RUNNING")

        await user.press("comma", *["down"] * 6, *"true", "ctrl+j", *"pwd", "enter")
        await user.sees("check = true; pwd")
        agent.release()

        await user.sees("COMPLETE")
    assert [len(it["checks"]) for it in ralph.iterations()] == [0, 2]


async def test_an_edited_config_is_applied_only_on_a_key(repo, agent, dashboard):
    repo.commit({"PRD.md": checklist("One")})
    agent.turn(waits=True)
    async with dashboard() as user:
        await user.press("space")
        await user.until(agent.is_waiting)

        repo.write({"ralph-tui.toml": "max_iterations = 77\n"})
        await user.sees("max_iterations = 77. Apply that (A).", "1 of 10")
        await user.press("A")

        await user.sees("1 of 77")
        await user.no_longer_sees("Apply that")


async def test_a_limit_is_a_question(mode, repo, agent, ralph, dashboard):
    repo.commit({"PRD.md": checklist("One", "Two")})
    agent.does("One", "Two")
    async with dashboard(max_iterations=1) as user:
        await user.press("space")
        await user.sees("LIMIT", "Raise it and go on (space)")
        assert "set max_iterations" in ralph("resume").err

        await user.press("space")
        await user.sees("Go on?")
        await user.press("enter")

        await user.sees("COMPLETE")
    assert len(ralph("runs", "--json").json["runs"]) == 1


async def test_a_budget_is_a_question_until_the_user_detaches(repo, agent, ralph, dashboard):
    repo.commit({"PRD.md": checklist("One", "Two", "Three")})
    agent.pose_as("claude")
    agent.does("One", "Two", "Three", events=claude_says("Done."))
    async with dashboard(max_cost=0.2, **AS_CLAUDE) as user:
        await user.press("space")
        await user.sees("budget of $0.20 is used up")
        await user.press("space", "enter")
        await user.sees("budget of $0.40 is used up")

        await user.press("d")
        await user.has_left()

    ralph.wait_for_state("idle")
    assert (ralph.report()["outcome"], len(agent.calls)) == ("limit", 2)
