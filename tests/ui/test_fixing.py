"""Checks, waits, notes, edits and undo, against a real engine."""

import json

import pytest

from tests.support.stage import checklist


@pytest.fixture(autouse=True)
def plan(repo):
    repo.commit({"PRD.md": checklist("Alpha", "Beta", "Gamma")})


async def test_the_baseline_streams_and_a_check_that_never_passed_says_so(dashboard, repo, agent):
    agent.does("Alpha")
    check = "echo base$((1+1)); until test -e .git/go; do sleep 0.05; done; false"
    async with dashboard(size=(160, 45), check=(check,), max_time=3600) as user:
        await user.sees("Budget    1h00m", "blocked")
        await user.press("s")
        await user.sees("Checks at the start", "base2", "◌ checking", "of 1h00m")
        repo.write({".git/go": ""})
        await user.sees("PAUSED", "✗ checks never passed", "✗check")


async def test_one_key_adopts_the_suggested_check(dashboard, repo):
    repo.commit({"go.mod": ""})
    async with dashboard() as user:
        await user.sees("c uses go test ./...")
        await user.press("c")
        await user.sees("Checks    go test ./...")


async def test_a_wait_counts_down_and_can_be_skipped(dashboard, agent):
    agent.does("Alpha", "Beta", "Gamma")
    async with dashboard(delay=3000) as user:
        await user.press("space")
        await user.sees("Waiting 49m", "w skips the wait")
        await user.press("w")
        await user.sees("#2 ✓ Beta")


async def test_a_note_and_a_choice_made_before_any_run_reach_the_prompt(dashboard, agent):
    agent.does("Beta")
    async with dashboard() as user:
        await user.press("n", *"xq", "enter")
        await user.sees("Next prompt  xq", "READY")
        await user.press("tab", "j", "t")
        await user.sees("» Beta")
        await user.press("s")
        await user.sees("PAUSED")
    assert "xq" in agent.prompts[0]


async def test_a_sign_from_an_alert_holds_its_evidence(dashboard, repo, agent):
    agent.turn(says="Hm")
    async with dashboard() as user:
        await user.press("space")
        await user.sees("STUCK")
        await user.press("n", "x", "tab")
        await user.sees("● Sign  in AGENTS.md")
        await user.press("enter")
        await user.sees("The sign is in AGENTS.md", "STUCK")
        assert user.app.view.run.stuck[0].evidence in repo.read("AGENTS.md")


async def test_editing_and_skipping_change_the_plan(dashboard, repo, monkeypatch):
    monkeypatch.setenv("VISUAL", """sh -c 'echo "- [ ] Delta" >> "$0"'""")
    repo.commit({"PROMPT.md": "Do PRD.md"})
    async with dashboard() as user:
        await user.press("e")
        await user.sees("The prompt")
        await user.press("e")
        await user.sees("Saved PRD.md", "Delta")
        await user.press("tab", "S")
        await user.sees("~ Alpha", pane="PlanPane")


async def test_undo_previews_leaves_a_file_out_and_can_be_redone(dashboard, repo, agent):
    agent.turn(writes={"a.py": "1", "z.py": "2"}, ticks="Alpha", commits=True, waits=True)
    async with dashboard(size=(80, 24)) as user:
        await user.press("s")
        await user.until(agent.is_waiting)
        await user.press("u")
        await user.sees("Pause (space) or abort")
        agent.release()
        await user.sees("PAUSED")
        await user.press("u")
        await user.sees("Undo #1", "Reopens  Alpha", "[x] z.py")
        await user.press("G", "space", "enter")
        await user.sees("Undone: these changes", "0/3")
        assert [path.name for path in repo.path.glob("*.py")] == ["z.py"]
        await user.press("U", "2")
        await user.sees("#1 ✓ Alpha")
        assert repo.read("a.py") == "1"


async def test_undo_on_the_gates_own_commit_is_for_the_iteration_that_left_it(dashboard, agent):
    agent.play_only_builds()
    agent.does("Alpha", "Beta", "Gamma", commits=False)
    async with dashboard(review=75) as user:
        await user.press("space")
        await user.sees("COMPLETE", "#5 Gamma")
        await user.press("3", "g", "j", "u")
        await user.sees("Undo #3")


async def test_undo_on_a_commit_is_for_the_iteration_that_made_it(dashboard, agent):
    agent.does("Alpha", "Beta", "Gamma")
    async with dashboard() as user:
        await user.press("space")
        await user.sees("COMPLETE")
        await user.press("3", "g", "j", "u")
        await user.sees("Undo #2")
        await user.press("escape", "G", "u")
        await user.sees("No iteration made commit")


async def test_spend_shows_against_its_budgets(dashboard, agent):
    usage = {"input_tokens": 1500, "output_tokens": 500}
    result = {"type": "result", "subtype": "success", "total_cost_usd": 0.25, "usage": usage}
    agent.pose_as("claude")
    agent.does("Alpha", says=json.dumps(result))
    budgets = {"max_cost": 5.0, "max_tokens": 10**6}
    async with dashboard(size=(160, 45), agent_command="", **budgets) as user:
        await user.press("s")
        await user.sees("$0.25 of $5.00", "2k of 1M tokens", "$0.50 left", pane="StatusLine")
        await user.sees("2k tok $0.25", pane="IterationsPane")


async def test_destroyed_work_stays_in_the_bar_and_offers_undo(dashboard, repo, agent):
    repo.write({"notes.md": "Call the bank\n"})
    agent.does("Alpha", runs="rm notes.md")
    agent.does("Beta", "Gamma")
    async with dashboard(size=(160, 45)) as user:
        await user.press("space")
        await user.sees("COMPLETE", "untracked file notes.md", "undo (u): `ralph-tui undo 1`")
        await user.press("a", "u")
        await user.sees("Undo #1", "comes back")
