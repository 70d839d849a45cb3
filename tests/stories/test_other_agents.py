"""`--fallback` and `--escalate`, in every mode."""

import time

import pytest

from tests.support.stage import checklist, claude_says, wait_until

DONE = claude_says("Done.")


def refusal(status, text, resets_in=0):
    limit = {"status": "rejected", "resetsAt": time.time() + resets_in}
    events = [{"type": "rate_limit_event", "rate_limit_info": limit}] if resets_in else []
    result = {"type": "result", "is_error": True, "result": text, "api_error_status": status}
    return {"events": [*events, {**result, "total_cost_usd": 0.5}], "exits": 1}


def limited(resets_in):
    return refusal(429, "The usage limit has been reached", resets_in)


def models(agent):
    return [call["argv"][call["argv"].index("--model") + 1] for call in agent.calls]


@pytest.fixture
def claude(repo, agent):
    repo.commit({"PRD.md": checklist("One", "Two")})
    agent.pose_as("claude")
    return agent


def test_fallbacks_take_over_in_order_within_the_iteration(mode, claude, ralph):
    claude.turn(**limited(3600))
    claude.turn(**limited(3600))
    claude.does("One", "Two", events=DONE)

    ran = ralph("run", "-m", "a", "--fallback", "claude:b", "--fallback", "claude:c")

    assert ran.exit_code == 0 and "claude:b takes over from claude:a" in ran.out
    assert models(claude) == ["a", "b", "c", "c"]
    assert [(it["model"], it["cost_usd"]) for it in ralph.iterations()] == [
        ("c", 1.25),
        ("c", 0.25),
    ]


def test_the_first_agent_returns_after_its_reset(claude, ralph):
    reset = time.time() + 4
    claude.turn(**limited(4))
    claude.does("One", waits=True, events=DONE)
    claude.does("Two", events=DONE)
    run = ralph.start("run", "-m", "a", "--fallback", "claude:b")
    wait_until(lambda: claude.is_waiting(1))

    wait_until(lambda: time.time() > reset + 0.5)
    claude.release(1)

    assert ralph.finish(run).exit_code == 0
    assert models(claude) == ["a", "b", "a"]


def test_if_all_are_limited_the_run_waits_for_the_earliest(mode, claude, ralph):
    for resets_in in (7200, 3600, 9000):
        claude.turn(**limited(resets_in))
    claude.does("One", "Two", events=DONE)
    run = ralph.start(
        "run", "-m", "a", "--fallback", "claude:b", "--fallback", "claude:c", "-n", "1"
    )
    ralph.wait_for_state("waiting")

    ralph("resume")

    assert "claude:b: The usage limit" in ralph.finish(run).out
    assert models(claude) == ["a", "b", "c", "b"]


def test_only_an_overload_that_lasts_calls_the_fallback(claude, ralph):
    claude.turn(**refusal(529, "Overloaded"))
    claude.turn(**refusal(529, "Overloaded"))
    claude.does("One", "Two", events=DONE)
    run = ralph.start("run", "-m", "a", "--fallback", "claude:b")
    ralph.wait_for_state("waiting")

    ralph("resume")

    assert ralph.finish(run).exit_code == 0
    assert models(claude) == ["a", "a", "b", "b"]


def test_a_fallback_that_cannot_log_in_is_passed_over(claude, ralph):
    claude.turn(**limited(3600))
    claude.turn(**refusal(401, "Invalid API key"))
    claude.does("One", events=DONE)

    ran = ralph("once", "-m", "a", "--fallback", "claude:b", "--fallback", "claude:c")

    assert (ran.exit_code, "claude:b cannot work" in ran.err) == (0, True)


def test_the_budget_counts_every_agent(claude, ralph):
    claude.turn(**limited(3600))

    ran = ralph(
        "run", "-m", "a", "--fallback", "claude:b", "--fallback", "claude:c", "--max-cost", "0.8"
    )

    assert (ran.exit_code, models(claude)) == (4, ["a", "b"])
    assert "--max-budget-usd 0.3000" in " ".join(claude.calls[1]["argv"])


@pytest.mark.parametrize("flag", ["--fallback", "--escalate"])
def test_an_agent_that_could_not_do_the_run_is_refused_at_the_start(flag, claude, ralph):
    claude.pose_as("codex")

    assert ralph("run", flag, "hal").exit_code == 2
    assert "gemini is not on PATH" in ralph("run", flag, "gemini").err
    assert "--max-cost cannot be kept" in ralph("run", flag, "codex", "--max-cost", "5").err
    assert claude.calls == []


def test_a_stuck_task_goes_to_the_other_agent_until_it_closes(mode, claude, ralph):
    for _ in range(3):
        claude.turn(events=DONE)
    claude.turn(writes={"part.py": "1"}, commits=True, events=DONE)
    claude.does("One", "Two", events=DONE)

    ran = ralph("run", "-m", "cheap", "--escalate", "claude:strong")

    assert ran.exit_code == 0
    assert models(claude) == ["cheap"] * 3 + ["strong", "strong", "cheap"]
    assert "changed no work" in claude.prompts[3] and "only this one: One" in claude.prompts[3]
    assert "“One” went to claude:strong" in ralph("report").out


def test_a_task_is_escalated_once_and_then_skipped_whole(mode, claude, repo, ralph):
    claude.turn(writes={"junk.py": "1"}, commits=True, events=DONE)
    for _ in range(6):
        claude.turn(events=DONE)
    claude.does("Two", events=DONE)

    ran = ralph(
        "run", "-m", "cheap", "--escalate", "claude:strong", "--on-stuck", "skip", "-n", "8"
    )

    assert (ran.exit_code, ralph.report()["skipped"]) == (3, ["One"])
    assert models(claude)[:7] == ["cheap"] * 4 + ["strong"] * 3
    assert "strong" not in models(claude)[7:]
    assert not (repo.path / "junk.py").exists()


@pytest.mark.parametrize(
    "turn",
    [refusal(401, "Invalid API key"), {"events": claude_says("<promise>BLOCKED: a key</promise>")}],
    ids=["login", "person"],
)
def test_what_no_better_agent_could_fix_is_not_escalated(mode, turn, claude, ralph):
    claude.turn(**turn)

    assert ralph("run", "-m", "cheap", "--escalate", "claude:strong").exit_code == 3

    assert set(models(claude)) == {"cheap"}


def test_an_escalation_survives_a_crash(mode, claude, ralph):
    for _ in range(3):
        claude.turn(events=DONE)
    claude.turn(waits=True)
    claude.does("One", "Two", events=DONE)
    run = ralph.start("run", "-m", "cheap", "--escalate", "claude:strong")
    wait_until(lambda: claude.is_waiting(3))

    run.kill()
    run.communicate()

    assert ralph("run", "--again").exit_code == 0
    assert models(claude)[3:] == ["strong", "strong", "cheap"]
