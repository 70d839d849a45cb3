import time

import pytest

from tests.support.stage import PROJECT, checklist, claude_says

CAPTURES = next((PROJECT / "tests/agents").rglob("claude-usage-limit.jsonl")).parent


@pytest.fixture(autouse=True)
def plan(repo):
    repo.commit({"PRD.md": checklist("One", "Two", "Three")})


@pytest.mark.parametrize("budget", [("--max-cost", "0.40"), ("--max-tokens", "25")])
def test_a_budget_ends_the_run_as_limit(mode, agent, ralph, budget):
    agent.pose_as("claude")
    agent.does("One", "Two", "Three", events=claude_says("Ok"))

    assert ralph("run", *budget).exit_code == 4
    assert ralph.verdicts() == ["done", "done"]


def test_what_is_left_is_passed_on(mode, agent, ralph):
    agent.pose_as("claude")
    agent.does("One", "Two", events=claude_says("Ok"))

    ralph("run", "--max-cost", "$1", "-n", 2)

    argv = agent.calls[1]["argv"]
    assert float(argv[argv.index("--max-budget-usd") + 1]) == 0.75


def test_time_stops_an_agent_at_work(mode, agent, ralph, loop):
    agent.turn(waits=True)

    assert loop("--max-time", "2s").exit_code == 4
    assert ralph.alerts() == [{}]


def test_a_budget_that_cannot_be_kept_is_refused(agent, ralph):
    agent.pose_as("codex")

    result = ralph("run", "--max-cost", 5)

    assert (result.exit_code, agent.calls) == (2, [])
    assert "reports no cost" in result.err


@pytest.mark.parametrize(
    "capture",
    [
        "claude-usage-limit",
        "claude-usage-limit-subscription",
        "codex-usage-limit",
        "gemini-usage-limit",
    ],
)
def test_a_usage_limit_is_a_wait_that_costs_no_iteration(agent, ralph, capture):
    agent.pose_as(capture.split("-")[0])
    agent.turn(runs=f"cat '{CAPTURES / capture}.jsonl'", exits=1)
    agent.does("One")
    run = ralph.start("run", "-n", 1)
    ralph.wait_for_state("waiting")

    ralph("resume")

    assert "Waiting " in ralph.finish(run).out
    assert [(it["number"], it["tasks_closed"]) for it in ralph.report()["iterations"]] == [(1, 1)]


def test_a_wait_ends_by_itself_at_the_reset(mode, agent, ralph, loop):
    agent.turn(runs='echo "Claude AI usage limit reached|$(($(date +%s) + 2))"', exits=1)
    agent.does("One")

    assert "Waiting " in loop("-n", 1).out
    assert ralph.verdicts() == ["done"]


def test_a_wait_can_be_aborted(mode, agent, ralph):
    zoned = time.strftime("%I%p", time.gmtime(time.time() + 3 * 3600)).lower()
    agent.turn(says=f"You've hit your limit · resets {zoned} (UTC)", exits=1)
    run = ralph.start("run", "--agent-command", agent.command)
    ralph.wait_for_state("waiting")

    ralph("abort")

    assert ralph.finish(run).exit_code == 130
    assert ralph.verdicts() == ["aborted"]


@pytest.mark.parametrize("name", ["claude", "opencode", "codex", "gemini"])
def test_a_login_error_stops_at_once_and_says_how_to_log_in(mode, agent, ralph, name):
    agent.pose_as(name)
    agent.turn(runs=f"cat '{CAPTURES / name}-auth-error.jsonl'", exits=1)

    result = ralph("run", "--on-stuck", "skip")

    assert (result.exit_code, len(agent.calls)) == (3, 1)
    assert f"`{name}" in result.out.rpartition("Stuck: ")[2]


def claude_reply(model, input_tokens):
    usage = {"input_tokens": input_tokens}
    content = [{"type": "text", "text": "Working."}]
    message = {"id": "m1", "model": model, "content": content, "usage": usage}
    return [{"type": "assistant", "message": message}]


@pytest.mark.parametrize("model", ["claude-sonnet-4-5", None])
def test_an_agent_that_dies_before_it_reports_is_not_free(model, mode, agent, ralph):
    agent.pose_as("claude")
    agent.does("One", "Two", events=claude_reply(model, 100_000), exits=143)

    result = ralph("run", "--max-cost", "0.25")

    report = ralph.report()
    assert (result.exit_code, ralph.verdicts()) == (4, ["done"])
    assert (report["cost_usd"], report["estimated_cost_usd"]) == (None, 0.3)
    assert report["cost_is_lower_bound"]
    assert "~$0.30+ (estimated, a lower bound)" in ralph("report").out


def test_tokens_with_no_price_count_at_the_average_of_the_run(agent, ralph):
    agent.pose_as("claude")
    agent.does("One", events=claude_says("Ok"))
    agent.does("Two", "Three", events=claude_reply("house-model", 15), exits=143)

    assert ralph("run", "--max-cost", "0.40").exit_code == 4

    report = ralph.report()
    assert (report["cost_usd"], report["estimated_cost_usd"], report["left"]) == (
        0.25,
        None,
        ["Three"],
    )


def test_a_reported_cost_replaces_the_estimate(agent, ralph):
    agent.pose_as("claude")
    agent.does("One", events=claude_reply("claude-sonnet-4-5", 100_000) + claude_says("Ok"))

    ralph("once")

    report = ralph.report()
    assert (report["cost_usd"], report["estimated_cost_usd"]) == (0.25, None)
    assert not report["cost_is_lower_bound"]


def test_an_estimate_keeps_the_budget_of_an_agent_that_reports_no_cost(mode, agent, ralph):
    agent.pose_as("codex")
    turn = {"type": "turn.completed", "usage": {"input_tokens": 1_000_000}}
    agent.does("One", "Two", events=[turn])

    assert ralph("run", "--max-cost", 1, "--model", "gpt-5").exit_code == 4
    assert ralph.verdicts() == ["done"]


def test_a_subagent_whose_usage_cannot_be_read_makes_a_lower_bound(agent, ralph):
    agent.pose_as("codex")
    item = {"id": "1", "type": "collab_tool_call", "tool": "spawn_agent", "prompt": "Look."}
    turn = {"type": "turn.completed", "usage": {"input_tokens": 100}}
    agent.does("One", events=[{"type": "item.completed", "item": item}, turn])

    result = ralph("once", "--max-tokens", "1M")

    assert "100+ tokens" in result.out
    assert "the budget may be exceeded" in result.out + result.err


@pytest.mark.parametrize(
    ("limit", "said", "reported"),
    [
        (
            {"status": "allowed_warning", "rateLimitType": "seven_day", "utilization": 0.91},
            "91% of the subscription's weekly limit is used.",
            "91% of the weekly limit used",
        ),
        (
            {"status": "rejected", "rateLimitType": "five_hour", "isUsingOverage": True},
            "5-hour limit is used up, and extra usage is being billed.",
            "extra usage was billed",
        ),
    ],
)
def test_a_warning_about_the_subscription_is_shown_once(limit, said, reported, agent, ralph):
    agent.pose_as("claude")
    warning = {"type": "rate_limit_event", "rate_limit_info": limit}
    agent.does("One", "Two", "Three", events=[warning, *claude_says("Ok")])

    result = ralph("run")

    assert (result.exit_code, (result.out + result.err).count(said)) == (0, 1)
    assert reported in ralph("report").out
