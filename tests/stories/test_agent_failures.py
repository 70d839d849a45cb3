"""What passes is waited out, and what does not stops the run."""

import json

import pytest

from tests.support.stage import COMPLETE, checklist, claude_says, wait_until

OVERLOADED = {"complains": "API Error: 529 Overloaded", "exits": 1}
CONTEXT_FULL = {"complains": "Prompt is too long", "exits": 1}


@pytest.fixture(autouse=True)
def plan(repo):
    repo.commit({"PRD.md": checklist("One")})


def skip_waits(ralph, run):
    """Resumes whenever the run says that it waits, until it ends. Returns how often."""
    waits = 0
    for line in run.stdout:
        if "Waiting " in line:
            waits += 1
            ralph("resume")
    ralph.finish(run)
    return waits


def test_an_overload_is_a_wait_that_costs_no_iteration(mode, agent, ralph):
    agent.turn(**OVERLOADED)
    agent.does("One")
    run = ralph.start("run", "--agent-command", agent.command, "-n", 1)

    assert (skip_waits(ralph, run), run.returncode) == (1, 0)
    assert ralph.verdicts() == ["done"]


def test_a_reviewer_gives_up_on_an_overload_that_lasts(agent, ralph):
    agent.does("One")
    agent.turn(**OVERLOADED)
    run = ralph.start("run", "--agent-command", agent.command, "--review", 75, "--on-stuck", "skip")

    assert (skip_waits(ralph, run), run.returncode) == (10, 3)
    report = ralph.report()
    assert (len(report["iterations"]), report["skipped"]) == (2, [])
    assert "Still failing after 11 tries" in report["reason"]


def test_a_long_wait_notifies(mode, agent, ralph, tmp_path):
    agent.turn(runs='echo "Claude AI usage limit reached|$(($(date +%s) + 3600))"')
    hook = tmp_path / "hook.json"
    run = ralph.start("run", "--agent-command", agent.command, "--notify", f"cat >'{hook}'")

    sent = json.loads(wait_until(lambda: hook.exists() and hook.read_text()))
    ralph("abort")

    assert (sent["event"], sent["outcome"]) == ("waiting", None)
    assert sent["message"].startswith("ralph-tui: repo is waiting. The next try is in 1h")
    assert ralph.finish(run).exit_code == 130


def test_a_full_context_is_named_in_the_alert_and_the_next_prompt(mode, agent, ralph, loop):
    agent.turn(**CONTEXT_FULL)
    agent.does("One")

    assert loop().exit_code == 0
    assert ["context window" in prompt for prompt in agent.prompts] == [False, True]
    assert "The context ran out" in ralph.iterations()[0]["alerts"][0]["evidence"]


def test_a_reviewer_hears_of_a_full_context_too(agent, loop):
    agent.does("One")
    agent.turn(**CONTEXT_FULL)
    agent.turn(says="<score>90</score>")

    assert loop("--review", 75).exit_code == 0
    assert ["context window" in prompt for prompt in agent.prompts] == [False, False, True]


def test_an_agent_that_hangs_after_its_result_is_stopped_and_the_result_stands(repo, agent, ralph):
    repo.git("rm", "-q", "PRD.md")
    repo.commit({"PROMPT.md": "Tidy up."})
    agent.pose_as("claude")
    agent.turn(
        writes={"a.py": "a = 1\n"},
        says_first=json.dumps(claude_says(COMPLETE)[0]),
        commits=True,
        waits=True,
    )

    assert ralph("run").exit_code == 0
    (iteration,) = ralph.iterations()
    assert (iteration["verdict"], iteration["cost_usd"]) == ("progress", 0.25)
    assert iteration["seconds"] < 15
    assert "ScheduleWakeup" in agent.calls[0]["argv"]


def test_a_billing_error_stops_the_planner_of_lanes_at_once(repo, agent, ralph, loop):
    repo.commit({"PRD.md": checklist("One", "Two")})
    agent.turn(says="Credit balance is too low", exits=1)

    result = loop("--parallel", 2)

    assert (result.exit_code, len(agent.calls)) == (3, 1)
    assert "Check the account's billing" in result.out


def test_a_limit_between_the_lines_of_a_wrapper_is_a_wait(agent, ralph):
    agent.turn(says="Starting\nERROR: You've hit your usage limit. Try again in 2 hours.\nFinished")
    agent.does("One")
    run = ralph.start("run", "--agent-command", agent.command, "-n", 1)

    assert (skip_waits(ralph, run), run.returncode) == (1, 0)
